"""A plant's tags as series. A tag's folders are rooms, and its last part is the event type."""

import re
from itertools import pairwise

from collective_ai.runtime.names import room_segment
from collective_services.sensor.limits import ROOM_DEPTH_MAX
from collective_services.sensor.naming.cache import cached_names
from collective_services.sensor.naming.rooms import checked_name
from collective_services.sensor.refusals import Refusal

# An OPC UA node id is a namespace, by index or URI, and then an identifier of some type.
_NODE_ID = re.compile(r"(ns=\d+|nsu=[^;]+|\w+:[^#]+)[;#](?:s=|(?=[igb]=))(.+)")
_BRACKETED = r"\([^()]*\)|\[[^\[\]]*\]"
_SEPARATOR = re.compile(f"{_BRACKETED}|[./]")


@cached_names
def tag_name(room_and_tag: tuple[str, str]) -> str:
    """For a gateway's id, such as `Channel1.Pump.Speed` or `ns=2;s=Pump.Speed`."""
    room, tag = room_and_tag
    if node := _NODE_ID.fullmatch(tag):
        return _name(room, [node[1], *_split(node[2], "./")])
    return _name(room, _split(tag, "./"))


@cached_names
def metric_name(room_and_metric: tuple[str, str]) -> str:
    """For a Sparkplug metric, whose folders only a slash separates."""
    room, metric = room_and_metric
    return _name(room, _split(metric, "/"))


def _split(tag: str, separators: str) -> list[str]:
    """What is in brackets, as in `Flow (m3/h)`, is not cut."""
    cuts = [found.start() for found in _SEPARATOR.finditer(tag) if found[0] in separators]
    return [tag[start + 1 : stop] for start, stop in pairwise([-1, *cuts, len(tag)])]


def _name(room: str, parts: list[str]) -> str:
    if len(parts) > ROOM_DEPTH_MAX:
        raise Refusal("too_deep", f"the tag has over {ROOM_DEPTH_MAX} levels")
    *folders, event_type = parts
    return checked_name("/".join(filter(None, [room, *map(room_segment, folders)])), event_type)
