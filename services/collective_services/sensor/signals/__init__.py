"""Readings that take more than one sample: golden signals, means, and the rates of folded pods.

An HTTP request can reach any sensor replica, so the replica only names its samples and appends them
to the input stream, as SAMPLE rows (`naming.samples`). One lane reads them all back in order. Its
`core.Deriver` is checkpointed with the lane's position, so its output depends on the stream alone.

- `meanings`: what a SAMPLE row's name says
- `increments`: a histogram's mean, and one pod's rate
- `scrapes`: one instance's samples, put together again into scrapes
- `family`: the scrapes of a workload's instances, taken in rounds
- `golden`: a round's traffic, error ratios and latency
- `outliers`: an instance that is unlike its siblings, and a status code that is new
- `tally`, `output`: counts of requests, and the rows that come out
"""
