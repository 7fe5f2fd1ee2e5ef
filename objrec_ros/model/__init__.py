"""Views, their densities and the examples that they are learned from."""
