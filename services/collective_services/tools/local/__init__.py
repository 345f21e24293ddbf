"""Runs Collective on one machine.

`system` is `collective up`: it starts a nats-server and the five services as child processes,
which `supervisor` keeps running. Each service's process begins in `serving`. `nats_server` finds
or downloads the server, and `nats_config` configures it. `compiling` is `collective compile`.
"""
