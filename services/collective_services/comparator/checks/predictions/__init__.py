"""Users' and agents' own predictions.

`collective_ai.core` has the rules, which the library shares. `check` adds limits and deadlines, and
`outcomes` turns what happened into gaps and outcomes.
"""
