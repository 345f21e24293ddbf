"""Tells the outside world of changes.

`announcer` publishes each change of an incident. For a page, `deliveries` asks `routing` who
should hear of it, and queues the alert in the `outbox`. `io.notifier` sends it from there, as JSON
(`receivers`) or as `text`, and logs the outcome, which `deliveries` puts on the incident. The
outbox also carries focus's commands to the comparator.

A service that Apprise knows needs no code, only a `[[receivers]]` entry. For one with a JSON body
of its own, add a subclass in `receivers` and its settings in `runtime.settings.focus`. Its queue is
stored, so follow `state.migrations`.
"""
