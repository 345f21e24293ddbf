"""Readings, forecasts, gaps and incidents as a file.

`io.sources` reads them in batches, from the learner and from the public streams. `tables` gives
them their columns, `io.files` turns them into bytes, and `coverage` words what is missing. Only one
batch is in memory at a time.
"""
