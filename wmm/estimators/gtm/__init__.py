"""The generative topographic mapping and its extensions, as scikit-learn estimators."""
