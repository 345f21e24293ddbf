"""Learning from other deployments: evidence is shared, admission is local.

`agent.Agent` is the synchronous core. Nothing in this package is imported unless peers are
configured.
"""
