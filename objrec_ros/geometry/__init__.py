"""Cameras, transforms, depth and pose."""
