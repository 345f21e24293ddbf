"""Tells the outside world of changes.

`announcer` publishes each change of an incident, and queues alerts in the `outbox`. `io.notifier`
sends them to the `receivers`.
"""
