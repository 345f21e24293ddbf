"""Sparkplug B, read as a host application that is not the primary one.

`reader` follows births, data and deaths. `sessions` keeps what births declared, which is stored
with the lane. `presence` says when a node is missed. `payload` is the protobuf schema and its data
types.
"""
