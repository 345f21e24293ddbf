"""A running system as tools of the Model Context Protocol."""
