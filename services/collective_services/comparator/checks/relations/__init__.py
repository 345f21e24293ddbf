"""Checks that the members of a coalition still predict one another.

The learner sends a *division* of a room: its coalitions, each with a fitted relation.
`check` applies it, `changes` lists what differs from the previous one, `membership` stores who is
in which coalition, and `rounds` is the kernel that judges them.
"""
