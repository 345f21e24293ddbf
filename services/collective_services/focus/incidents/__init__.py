"""An incident as plain data, the store that holds them, and the story told of each."""
