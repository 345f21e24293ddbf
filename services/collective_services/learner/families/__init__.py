"""The built-in model families. Each fits a model to readings at a suspected period."""
