"""Show a robot an object once; it then reports what it sees, where, and how sure it is."""
