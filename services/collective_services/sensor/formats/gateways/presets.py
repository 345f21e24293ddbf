"""The shapes of common gateways' JSON."""

from collections.abc import Callable
from typing import Any, NamedTuple

from collective_ai.runtime.settings.sources import FieldPaths, Format
from collective_services.sensor.formats.values import parse_number
from collective_services.sensor.limits import EARLIEST_TS


class Shape(NamedTuple):
    fields: FieldPaths
    #: Given a subject's last token and an object: whether it is one that holds no readings.
    is_metadata: Callable[[str, dict[str, Any]], bool] = lambda last, document: False
    needs_id: bool = False  # Otherwise an item with no id is of the series that its subject names.


def _is_ua_metadata(last: str, document: dict[str, Any]) -> bool:
    """Such as a data set's description, or a keep-alive."""
    messages = document.get("Messages")
    inner = messages if isinstance(messages, list) else [document]
    types = [each.get("MessageType") if isinstance(each, dict) else None for each in inner]
    return not any(each in (None, "ua-data", "ua-keyframe", "ua-deltaframe") for each in types)


VQT = FieldPaths(items="values", id="id", value="v", time="t", quality="q")
VQT_KEYS = frozenset("vqt")
PRESETS: dict[Format, Shape] = {
    "json": Shape(FieldPaths(time="ts|time|timestamp", quality="quality", unit="unit")),
    "kepware": Shape(
        VQT.model_copy(update={"time": "t|timestamp", "quality_codes": "da"}), needs_id=True
    ),
    "opcua": Shape(
        FieldPaths(
            items="Messages.Payload.*|Payload.*",
            device=("PublisherId", "DataSetWriterName|DataSetWriterId"),
            value="Value.Body|Value|Body",
            time="SourceTimestamp|ServerTimestamp|Timestamp",
            quality="StatusCode|Status",
            quality_codes="ua",
        ),
        _is_ua_metadata,
    ),
    "ignition": Shape(
        FieldPaths(time="timestamp", quality="qualityCode|quality", quality_codes="da"),
        lambda last, document: last.endswith(".props"),
    ),
    "node_red": Shape(
        FieldPaths(
            id="topic",
            value="payload",
            time="sourceTimestamp|serverTimestamp|timestamp",
            quality="statusCode",
            quality_codes="ua",
        )
    ),
}


def is_vqt(item: object) -> bool:
    """Value, quality and time. Three fields of those names, with a `t` that is no time, are not."""
    if not isinstance(item, dict) or "q" not in item or item.keys() - {"id"} != VQT_KEYS:
        return False
    time = item["t"]
    if isinstance(time, str) and (time := parse_number(time)) is None:
        return bool(item["t"][:4].isdigit())
    return isinstance(time, int | float) and time >= EARLIEST_TS
