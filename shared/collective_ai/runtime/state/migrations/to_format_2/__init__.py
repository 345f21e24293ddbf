"""From format 1 to format 2, with a file for each kind of stored data.

Changes apply in order. They spell out the types and constants they need and import none, because
those will change again while this step must stay as it is.
"""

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

CHANGES = {
    "commands": commands.CHANGES,
    "comparator": comparator.CHANGES,
    "events": events.CHANGES,
    "focus": focus.CHANGES,
    "forecasts": forecasts.CHANGES,
    "learner": learner.CHANGES,
    "peers": peers.CHANGES,
    "predictor": predictor.CHANGES,
    "sensor": sensor.CHANGES,
}
