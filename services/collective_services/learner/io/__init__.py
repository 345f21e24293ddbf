"""The learner's side of NATS."""
