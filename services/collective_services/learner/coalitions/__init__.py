"""Finds the series of a room that predict one another.

`finder` says when a room is reviewed. The histories are aligned in `panels` and condensed into
`moments`. `division` searches (`exact`, `population`) for the coalitions with the highest total
of `values`, and one of the `policies` confirms each member. `lags` adds the series that follow
another late. `relations` makes each coalition a relation for the comparator, from the linear
`fitting` and from `responses`, which curve or lag.
"""
