"""Forecasting models, as kernels over rows of plain arrays.

Start at `forecaster`. The predictor runs these on live readings, and the learner in its backtests.
`forecast` and `status` define the record that the comparator and the learner receive.
"""
