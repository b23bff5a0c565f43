"""The generative topographic mapping: a prior over a grid × a finite basis × a choice of noise.

All of it is NumPy. An iteration is a few matrix products, which compiling would only delay.
"""
