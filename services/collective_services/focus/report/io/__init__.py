"""Building a report from a running system, and sending it."""
