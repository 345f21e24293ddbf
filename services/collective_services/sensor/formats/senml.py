"""SenML in JSON (RFC 8428)."""

import re
from typing import Any

from collective_ai.runtime.frames.frame import RowKind
from collective_services.sensor.formats.batches import Fields, read_batch
from collective_services.sensor.formats.values import load_json, typed_value
from collective_services.sensor.limits import NAME_CHARS_MAX
from collective_services.sensor.naming.rooms import checked_name
from collective_services.sensor.refusals import Refusal, short_repr
from collective_services.sensor.rows import RowCollector

_RELATIVE_BELOW = 2**28
_BASES = ("bn", "bt", "bu", "bv", "bs")
_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(["bn", "n", "bu", "u", "vs"], (str,)),
    **dict.fromkeys(["bt", "t", "bv", "v", "bs", "s"], (int, float)),
    "vb": (bool,),
}
_NAME_PARTS = re.compile(r"[^:/]+")


def read_senml(rows: RowCollector, room: str, payload: bytes) -> None:
    records = load_json(payload)
    if not isinstance(records, list):
        raise Refusal("malformed", "a SenML pack is an array of records")
    bases: dict[str, Any] = {}

    def read(record: Fields) -> None:
        bases.update({key: record[key] for key in _BASES if key in record})
        _record(rows, room, _checked(bases | record))

    read_batch(rows, records, read)


def _checked(record: Fields) -> Fields:
    for key, value in record.items():
        if key.endswith("_"):  # a field that a reader must understand
            raise Refusal("malformed", f"the SenML extension {short_repr(key)} is not supported")
        if key in _TYPES and type(value) not in _TYPES[key]:
            raise Refusal("bad_value", f"the SenML field {key} cannot hold {short_repr(value)}")
    return record


def _record(rows: RowCollector, room: str, record: Fields) -> None:
    if "v" in record:
        value, row_kind = float(record.get("bv", 0) + record["v"]), RowKind.NUMBER
    elif "vb" in record or "vs" in record:
        value, row_kind = typed_value(record.get("vb", record.get("vs")))
    elif "s" in record:
        value, row_kind = float(record.get("bs", 0) + record["s"]), RowKind.COUNTER
    else:
        rows.skipped["no_value"] += 1
        return
    ts = record.get("bt", 0.0) + record.get("t", 0.0)
    if ts < _RELATIVE_BELOW:
        ts += rows.arrival
    base, own = record.get("bn", ""), record.get("n", "")
    if len(base) + len(own) > NAME_CHARS_MAX:
        raise Refusal("bad_name", f"the name is over {NAME_CHARS_MAX} characters long")
    *segments, event_type = _NAME_PARTS.findall(base + own) or [""]
    name = checked_name("/".join([room, *segments]), event_type)
    rows.add(name, ts, value, row_kind, record.get("u", record.get("bu")))
