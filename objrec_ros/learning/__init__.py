"""From what the user shows to views: describe, cluster, generalise, advise."""
