"""The generative topographic mapping: against ugtm, at scale, and each extension's worth."""
