"""From features to matches: index, seeds, alignment, interpretation, calibration."""
