"""A second node, which serves one web page. It knows the first by its public topics and services alone."""
