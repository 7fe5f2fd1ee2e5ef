"""Image bytes, files and videos to arrays."""
