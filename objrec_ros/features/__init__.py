"""From an image to typed features."""
