"""The predictor: forecasts each reading from earlier ones."""
