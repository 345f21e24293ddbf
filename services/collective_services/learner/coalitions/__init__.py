"""Finds the series of a room that predict one another.

`finder` says when a room is reviewed. Its history becomes a `panel`, and that becomes `evidence`.
`division` searches it (`exact`, `population`) for the best `values`, and lets a policy
(`policies`) have the last word. `fitting` makes each coalition a relation for the comparator.
"""
