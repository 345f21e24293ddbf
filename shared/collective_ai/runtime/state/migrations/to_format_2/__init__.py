"""From format 1 to format 2, with a file for each kind of stored data.

Changes apply in order. They spell out the types and constants they need and import none, because
those will change again while this step must stay as it is.

Some data is held inside other data, such as a command that waits in focus's outbox. It is converted
first, here, so these paths use the names of format 1.
"""

from collective_ai.runtime.state.migrations.changes import as_part, edit, nested, where
from collective_ai.runtime.state.migrations.to_format_2 import (
    commands,
    comparator,
    events,
    focus,
    forecasts,
    learner,
    peers,
    predictor,
    sensor,
)

_INCIDENTS = [as_part("incidents/0", focus.CHANGES)]
_NOTES = [as_part("notes", learner.CHANGES)]
_EVENTS = [
    where("", {"type": "notice"}, nested("notice", commands.CHANGES)),
    where("", {"type": "incidents_in"}, nested("incidents", _INCIDENTS)),
    *events.CHANGES,
]
_COMMAND_ROW = 7


def _convert_held_row(row: list[object]) -> None:
    if row[1] == _COMMAND_ROW:
        nested("3", commands.CHANGES)(row)


CHANGES = {
    # Checkpoints and backups
    "sensor": sensor.CHANGES,
    "predictor": [edit("handover/held.0.*.*", _convert_held_row), *predictor.CHANGES],
    "comparator": comparator.CHANGES,
    "learner": learner.CHANGES,
    "focus": [
        nested("outbox.comparator.*.1.command", commands.CHANGES),
        nested("fleet.*.1", _EVENTS),
        *focus.CHANGES,
    ],
    "peers": [
        where("memory.entries.*", {"log": "input"}, nested("body", commands.CHANGES)),
        where("memory.entries.*", {"log": "results"}, nested("body", _EVENTS)),
        *peers.CHANGES,
    ],
    # Logs
    "forecasts": forecasts.CHANGES,
    "commands": commands.CHANGES,
    "events": _EVENTS,
    "history": [],
    "groupings": [],
    # A handoff's parcels. Those of the predictor and the comparator are parts of their states.
    "incidents": _INCIDENTS,
    "notes": _NOTES,
}
