"""A partition's state as tables of arrays, and its stored form."""
