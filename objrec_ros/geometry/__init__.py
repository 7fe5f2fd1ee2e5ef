"""Cameras, transforms and depth."""
