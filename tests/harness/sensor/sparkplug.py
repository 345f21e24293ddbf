"""Sparkplug B payloads, written byte by byte from the specification's field numbers."""

import struct

from tests.harness.sensor.wire import field, varint

INT8, INT16, INT32, INT64, UINT32, FLOAT, DOUBLE, BOOLEAN, STRING = 1, 2, 3, 4, 7, 9, 10, 11, 12
DATE_TIME, BYTES, TEMPLATE = 13, 17, 19


def number(tag, value):
    return b"" if value is None else varint(tag << 3) + varint(int(value))


def _value(datatype, value):
    if value is None:
        return number(7, True)
    if datatype in (FLOAT, DOUBLE):
        tag, layout = (12 << 3 | 5, "<f") if datatype == FLOAT else (13 << 3 | 1, "<d")
        return varint(tag) + struct.pack(layout, value)
    if datatype in (STRING, BYTES):
        return field(15 if datatype == STRING else 16, value.encode())
    if datatype == TEMPLATE:
        return field(18, value)
    return number({BOOLEAN: 14, INT64: 11, DATE_TIME: 11}.get(datatype, 10), value)


def metric(name, value, datatype=DOUBLE, alias=None, ts=None, historical=None, **properties):
    """As in data messages, a metric that has no name gives no data type either."""
    keys = b"".join(field(1, key.encode()) for key in properties)
    values = b"".join(
        field(2, field(8, each.encode()) if isinstance(each, str) else number(3, each))
        for each in properties.values()
    )
    named = field(1, name.encode()) + number(4, datatype) if name else b""
    flags = number(2, alias) + number(3, ts and ts * 1000) + number(5, historical)
    described = field(9, keys + values) if properties else b""
    return field(2, named + flags + described + _value(datatype, value))


def template(name, *members, is_definition=False, alias=None):
    return metric(name, b"".join(members) + number(5, is_definition), TEMPLATE, alias)


def payload(*metrics, seq=None):
    return b"".join(metrics) + number(3, seq)
