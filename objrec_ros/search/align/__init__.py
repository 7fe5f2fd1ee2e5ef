"""From a seed to a homography that lays a view on the image."""
