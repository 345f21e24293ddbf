"""Sharing between deployments: models, votes on incidents, and handoffs of rooms.

A peer is another deployment. Each has one `core.PeerAgent`, which runs as a shard of the learner
(`io.worker`) and exchanges signed messages with the others. No peer can make another use a model:
each admits an offer by its own policy and its own backtests.

    protocol/  the signed records and messages
    state/     what the agent stores
    sync/      keeps records in step over a lossy link
    sharing/   offers of models, backtests of them, and their admission
    voting/    asks the peers whether a paged incident is local or fleet-wide
    handoff/   moves a room to a peer, as a two-phase commit
    hooks/     what runs inside the partitions of the predictor, the comparator and the learner
    api/       operators' commands, and the JSON and warnings that they see

The logic is functions that take a `LocalPeer`: this deployment's settings, state, clock and outbox.
No service imports this package. `service.attach` installs the hooks if peers are configured.
"""
