"""A handoff moves a room's subtree to another peer. Start with `phases`.

In the agent, `sender` and `receiver` run the two sides of the commit, and queue `entries` for the
local logs. In each partition, the hooks apply those entries as `steps`, with `stage` and `gates`.
State and readings cross the link as `parcels`.
"""
