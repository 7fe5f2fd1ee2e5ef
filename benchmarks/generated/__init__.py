"""Generated objects and scenes, on which the networks are fitted and the accuracy gate runs."""
