"""The hash-chained history of which series were grouped with which.

`ledger` writes `records` to a stream in `segments`. `queries` replays them to give the groups at
any past time, and `verifier` checks the chain.
"""
