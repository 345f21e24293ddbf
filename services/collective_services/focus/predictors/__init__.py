"""Track records: how each predictor's predictions turned out, and whom to believe."""
