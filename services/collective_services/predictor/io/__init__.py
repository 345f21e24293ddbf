"""The predictor's connections to anything but NATS."""
