"""Forecasting models, as kernels over rows of plain arrays."""
