"""From what the user shows to views: regions, clustering, generalisation."""
