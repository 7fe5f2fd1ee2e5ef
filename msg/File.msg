# The contents of a file, so that the node need not share a disk with its caller.

string name   # such as bracket.stl; the suffix says the format
uint8[] data
