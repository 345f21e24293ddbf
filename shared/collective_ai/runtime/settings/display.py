"""How a series is shown to people: the `name`, `unit` and `scale` of `[rooms]`.

None of them changes what is stored or judged.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from collective_ai.runtime.settings.metric_defaults import workload_of
from collective_ai.runtime.settings.rooms import RoomSettings, matching_rules, pattern_depth


class Display(NamedTuple):
    name: str  # by default the event type
    room_name: str  # the room's path, with each segment that has a name replaced by it
    unit: str | None  # None if the sender's stands
    scale: float

    def scaled(self, value: Any) -> Any:
        return scaled(value, self.scale)


def display_of(
    rooms: Mapping[str, RoomSettings], room: str, event_type: str = "", label_text: str = ""
) -> Display:
    """A unit and a scale are inherited. A name is only for what its rule's key ends at.

    A golden signal that is a share is shown in per cent, unless a rule says otherwise.
    """
    names, unit, scale = [*room.split("/"), event_type], None, 1.0
    for key in matching_rules(rooms, room, event_type, label_text):
        rule, depth = rooms[key], pattern_depth(key)
        if rule.name and depth != 0:
            names[depth - 1 if depth else -1] = rule.name
        unit = rule.unit or unit
        scale = rule.scale if "scale" in rule.model_fields_set else scale
    if (
        (unit, scale) == (None, 1)
        and event_type.endswith("_ratio")
        and workload_of(room, event_type)
    ):
        unit, scale = "%", 100.0
    return Display(names[-1], "/".join(names[:-1]), unit, scale)


def scaled(value: Any, scale: float) -> Any:
    """A state or None stays as it is. Rounding keeps 612 × 0.1 from being 61.2000000001."""
    if scale == 1 or type(value) not in (int, float):
        return value
    product = float(f"{value * scale:.15g}")
    return product if math.isfinite(product) else None
