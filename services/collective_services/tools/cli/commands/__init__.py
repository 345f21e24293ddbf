"""One module per command or group. Each has an `app`, and imports what is heavy only when run.

A new module is listed in `cli.PANELS`.
"""
