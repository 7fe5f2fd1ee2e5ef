"""Where an object might be: seeds from the index and from the sweep."""
