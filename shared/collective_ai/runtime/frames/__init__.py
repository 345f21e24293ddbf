"""Frames: consecutive rows of a partition's log, as columns.

`frame` defines them, and `name_table` holds their series names. `protocol.frame_codec` turns them
into messages.
"""
