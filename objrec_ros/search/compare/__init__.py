"""Lay what the model predicts over the image, and compare the two all over."""
