"""A simulated fleet, for `collective demo` and `collective simulate`."""
