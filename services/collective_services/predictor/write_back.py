"""Forecasts as a Prometheus remote write 1.0 request, under their series' own labels."""

import math
import struct
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import cramjam

from collective_ai.runtime.arrays import Ints
from collective_ai.runtime.forecasting.status import LIVE_SECONDS
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.labels import labels_of
from collective_ai.runtime.names import split_name
from collective_ai.runtime.settings.write_back import WRITTEN_FIELDS, written_name

SERIES_CACHED = 20_000
_NAME = "__name__"
# Protobuf's keys for a sample's value, a double, and for its time, a varint.
_VALUE_KEY, _TIME_KEY = b"\x09", b"\x10"


class JudgedReading(NamedTuple):
    name: str
    label_text: str
    ts: float
    actual: float
    expected: float
    lower: float
    upper: float

    @property
    def score(self) -> float:
        """How far it is from what was expected: 1 at the band's top, and -1 at its bottom."""
        error = self.actual - self.expected
        reach = self.upper - self.expected if error > 0 else self.expected - self.lower
        return error / reach if reach > 0 else math.nan if error else 0.0


def readings_to_write(stepped: Frame, rows: Ints, arrived_since: float) -> list[JudgedReading]:
    """A server refuses a whole request for one sample that is too old, so history is left out."""
    assert stepped.forecasts is not None
    arrivals = stepped.arrival[rows]
    rows = rows[(arrivals >= arrived_since) & (arrivals - stepped.ts[rows] <= LIVE_SECONDS)]
    numbers = stepped.forecasts[["observed", "predicted", "lower", "upper"]][rows].tolist()
    return [
        JudgedReading(stepped.name(row), stepped.label_text(row), ts, *each)
        for row, ts, each in zip(rows.tolist(), stepped.ts[rows].tolist(), numbers, strict=True)
    ]


def write_request(readings: Iterable[JudgedReading]) -> bytes:
    """The body, compressed. Each series' readings must be in order of time."""
    samples: dict[bytes, list[bytes]] = {}
    for each in readings:
        time = _TIME_KEY + _varint(round(each.ts * 1000))
        values = each.actual, each.expected, each.lower, each.upper, each.score
        for labels, value in zip(_encoded_labels(each.name, each.label_text), values, strict=True):
            if math.isfinite(value):
                sample = _field(2, _VALUE_KEY + struct.pack("<d", value) + time)
                samples.setdefault(labels, []).append(sample)
    series = (_field(1, labels + b"".join(each)) for labels, each in samples.items())
    return bytes(cramjam.snappy.compress_raw(b"".join(series)))


@lru_cache(maxsize=SERIES_CACHED)
def _encoded_labels(name: str, label_text: str) -> tuple[bytes, ...]:
    """For each of the written fields. A series that came without labels is told by its room."""
    room, event_type = split_name(name)
    labels = labels_of(room, label_text) | ({} if label_text else {"room": room})
    pairs = sorted(labels.items())
    before = b"".join(_label(*pair) for pair in pairs if pair[0] < _NAME)
    after = b"".join(_label(*pair) for pair in pairs if pair[0] > _NAME)
    return tuple(before + name + after for name in _name_labels(event_type))


@lru_cache(maxsize=SERIES_CACHED)
def _name_labels(event_type: str) -> tuple[bytes, ...]:
    return tuple(_label(_NAME, written_name(event_type, field)) for field in WRITTEN_FIELDS)


@lru_cache(maxsize=SERIES_CACHED)
def _label(name: str, value: str) -> bytes:
    return _field(1, _field(1, name.encode()) + _field(2, value.encode()))


def _field(number: int, content: bytes) -> bytes:
    return _header(number, len(content)) + content


@lru_cache(maxsize=4096)
def _header(number: int, length: int) -> bytes:
    return bytes([number << 3 | 2]) + _varint(length)


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)
