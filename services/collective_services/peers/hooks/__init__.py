"""Implements the `hook` interfaces of the predictor, the comparator and the learner."""
