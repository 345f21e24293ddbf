"""Offers of models, the evidence for them, and their admission.

An offer holds a shape: one seasonal cycle, scaled to mean 0 and deviation 1. `offering` makes this
peer's offers. Those of others are backtested here (`checks`) or by a third peer (`check_requests`),
and `admission` passes the evidence to the `policy`. The series live in the learner's partitions, so
the agent sends them `tasks`, which each `partition_agent` runs and replies to with a `survey`.
An offer may instead hold one of the `lessons` that operators' verdicts teach, or one of the
`natures` of a kind of series. Their evidence is in `findings`.
"""
