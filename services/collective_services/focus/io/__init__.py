"""Everything in focus that does I/O: the worker, the API, and delivery of the outbox."""
