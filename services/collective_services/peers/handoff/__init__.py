"""A partition's part in a handoff between peers. Nothing here is imported without peers.

The peer agent puts steps into every partition's log, as commands to a room:

- `probe`: say how many series the room has here, and how many more would fit.
- `cut`: give up the room's state, and hold its later readings.
- `forward`: pass the held readings, and all later ones, to the agent.
- `take`: keep these parcels of state for `resume`, and judge these readings.
- `resume`: use the state that was taken, judge the held readings, and stop forwarding.

A step has one place in the log, so each reading falls on one side of it.
"""
