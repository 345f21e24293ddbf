"""Finding rooms and series, and reading their past."""
