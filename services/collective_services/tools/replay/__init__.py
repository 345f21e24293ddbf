"""The whole loop in one process, on recorded data: files, or a range from Prometheus.

`files` or `io.prometheus` reads a `Recording`. `backtest` feeds it to `loop`, which wires the
services' cores together, and scores the outcome (`accuracy`, `labels`). `summary` and `report`
present it. `io.publisher` sends a recording to a running system instead.
"""
