"""Tells the outside world of changes.

`announcer` publishes each change of an incident. For a page, `deliveries` asks `routing` who
should hear of it, and queues the alert in the `outbox`. `io.notifier` sends it from there, as JSON
(`receivers`) or as `text`, and logs the outcome, which `deliveries` puts on the incident.
"""
