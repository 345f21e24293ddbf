"""The steps of a handoff, which the agent appends to every partition's log as commands to a room.

- `probe`: report how many series the room has here, and how many more would fit.
- `cut`: export the room's state and drop it, and hold the room's later readings.
- `forward`: pass the held readings, and all later ones, to the agent.
- `acknowledge`: forget the forwarded readings that the agent has, and repeat the rest if asked.
- `take`: store these parcels of state for `resume`, and judge these readings.
- `resume`: import the stored state, judge the held readings, and stop forwarding.

A step has one position in the log, so each reading falls either before or after it.
"""

from typing import NamedTuple

from collective_ai.runtime.arrays import Ints
from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_ai.runtime.names import split_name


class HandoffStep(NamedTuple):
    step: str
    id: str
    room: str
    order: int  # where the rooms of two handoffs overlap, the higher order applies
    parcels: list[tuple[int, str, str]]  # number, what it holds, data
    taken: dict[str, int]  # how many forwarded readings the agent has, by partition
    repeat: bool


def handoff_rows(frame: Frame) -> list[int]:
    """The rows that are a handoff's steps, or notices about one."""
    others: Ints = (
        (frame.row_kind == RowKind.COMMAND) | (frame.row_kind == RowKind.NOTICE)
    ).nonzero()[0]
    return [
        at
        for at in others.tolist()
        if "handoff" in (frame.literal(at).get("command"), frame.literal(at).get("notice"))
    ]


def step_at(frame: Frame, at: int) -> HandoffStep:
    command = frame.literal(at)
    room = split_name(frame.name(at))[0]
    return HandoffStep(
        command["step"],
        command["id"],
        room,
        command["order"],
        command.get("parcels", []),
        command.get("taken", {}),
        command.get("repeat", False),
    )
