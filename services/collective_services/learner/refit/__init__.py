"""From the history of a series to a model that would have forecast it better.

`schedule` says which series are due. `refitter` takes the `periods` that a series may have, fits
every family at each of the `candidates`, and keeps the winner of a `backtest`. A young series tries
the shapes of its siblings first (`warm_start`, `borrowing`). `versions` logs what was proposed.
"""
