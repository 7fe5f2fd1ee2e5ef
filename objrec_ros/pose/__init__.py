"""From a match to a metric pose and its covariance."""
