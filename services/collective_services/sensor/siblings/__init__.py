"""What a series with no history can be judged by: the series that are like it.

Like series lie in different partitions, so only the sensor sees them all. `core.Siblings` has a
row for each series that has labels, and is checkpointed with its lane.

- `members`: each series' mean over about a minute, and the zeros before a counter's new label
- `review`: the same metric on a workload's other pods or hosts
"""
