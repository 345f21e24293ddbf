"""A first diagnosis of an incident.

Each of the `personas` is a rule that scores one explanation from the `evidence`, and `diagnosis`
is their vote. A language model (`io`) is optional, and only adds prose when someone asks.
"""
