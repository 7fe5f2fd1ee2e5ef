"""Fit the networks with PyTorch. `fit_networks.py` runs these in turn."""
