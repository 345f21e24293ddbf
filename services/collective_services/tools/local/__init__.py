"""Runs Collective on one machine.

`system` is `collective up`: it starts a nats-server and the five services as child processes,
which `supervisor` keeps running. On Linux the services are `forks`. Each begins in `serving`.
`nats_server` finds or downloads the server, and `nats_config` configures it. `compiling` fills the
cache of kernels.
"""
