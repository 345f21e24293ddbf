"""How subjects, tags and labels become the names of series."""
