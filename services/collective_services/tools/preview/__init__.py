"""Shows what a tuning would have changed, by replaying a room's history with and without it.

`server` answers focus from the learner's process. It reads the `history`, and gives it to a child
process, `__main__`, so that a replay takes neither a service's event loop nor its memory. The child
makes both `runs`, and finds their `difference`.
"""
