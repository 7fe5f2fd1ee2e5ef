"""An object in space: its keyframes, their registration, and their depth maps."""
