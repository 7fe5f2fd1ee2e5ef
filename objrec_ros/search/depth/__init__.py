"""Seeds from a depth image, for objects of which only the shape is known."""
