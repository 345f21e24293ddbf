"""The Sparkplug B payload, as far as it is read, and the values of its data types."""

from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from collective_services.sensor.formats.protobuf import message_classes
from collective_services.sensor.refusals import Refusal

_MESSAGES = message_classes(
    {
        "Payload": "ts_ms=1:uint64 metrics=2:[Metric] seq=3:uint64@has_seq",
        "Metric": """name=1:string alias=2:uint64@has_alias ts_ms=3:uint64 datatype=4:uint32
            is_historical=5:bool is_null=7:bool properties=9:Properties
            int=10:uint32@value long=11:uint64@value float=12:float@value double=13:double@value
            boolean=14:bool@value string=15:string@value bytes=16:bytes@value
            dataset=17:bytes@value template=18:Template@value""",
        "Template": "metrics=2:[Metric] is_definition=5:bool",
        "Properties": "keys=1:[string] values=2:[Property]",
        "Property": "int=3:uint32@value long=4:uint64@value string=8:string@value",
    }
)

UNKNOWN, BOOLEAN, DATE_TIME = 0, 11, 13  # data types
#: The bits of Int8, Int16, Int32 and Int64. Each travels in an unsigned field, as two's complement.
_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}
# The specification names no property for a unit. Most nodes use Ignition's.
_UNIT_KEYS = frozenset(["engunit", "engunits", "unit", "units"])


def parse(encoded: bytes) -> Any:
    try:
        return _MESSAGES["Payload"].FromString(encoded)
    except DecodeError:
        raise Refusal("malformed", "the payload is not Sparkplug B's protobuf") from None


def rebirth_request(now: float) -> bytes:
    request = _MESSAGES["Payload"](ts_ms=int(now * 1000))
    request.metrics.add(
        name="Node Control/Rebirth", ts_ms=request.ts_ms, datatype=BOOLEAN, boolean=True
    )
    return bytes(request.SerializeToString())


def value_of(metric: Any, field: str, datatype: int) -> float | bool | str | None:
    """None for what is no measurement: bytes, a file, an array, a data set or a date."""
    if field == "bytes" or field == "dataset" or datatype == DATE_TIME:
        return None
    value: float | bool | str = getattr(metric, field)
    if field == "float":  # by its shortest digits, or 0.1 would be past a limit of 0.1
        return float(str(np.float32(value)))
    if type(value) is int and (bits := _SIGNED_BITS.get(datatype)):
        half: int = 1 << bits - 1
        return (value + half) % (2 * half) - half
    return value


def unit_and_quality(metric: Any) -> tuple[str | None, int | str | None]:
    unit = quality = None
    properties = metric.properties
    for key, given in zip(properties.keys, properties.values, strict=False):
        if key.lower() in _UNIT_KEYS:
            unit = given.string or None
        elif key.lower() == "quality" and (field := given.WhichOneof("value")):
            quality = getattr(given, field)
    return unit, quality
