"""Where an export comes from, and how it is written."""
