"""`collective backup` and `collective restore`.

`create` pauses a running system and copies each shard's checkpoint and the output streams into a
folder. `restore` loads such a folder into an empty server. `folder` is the layout on disk, and
`snapshots` copies whole streams.
"""
