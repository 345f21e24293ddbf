"""The protobuf messages of remote write 1.0 and 2.0, as far as they are read."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from google.protobuf.message import DecodeError

from collective_services.sensor.formats.protobuf import message_classes
from collective_services.sensor.naming.histograms import explicit_buckets, exponential_buckets
from collective_services.sensor.refusals import Refusal

_CUSTOM_BOUNDS_SCHEMA = -53
_SCHEMA = {
    "Label": "name=1:string value=2:string",
    "Span": "offset=1:sint32 length=2:uint32",
    "Histogram": """count_int=1:uint64 count_float=2:double sum=3:double schema=4:sint32
        zero_count_int=6:uint64 zero_count_float=7:double spans=11:[Span] deltas=12:[sint64]
        counts=13:[double] ts_ms=15:int64 bounds=16:[double]""",
    "Metadata": "type=1:int32 family=2:string",
    "Series": "labels=1:[Label] histograms=4:[Histogram]",
    "Request": "metadata=3:[Metadata]",
    "Histograms": "series=1:[Series]",
    "Sample": "value=1:double ts_ms=2:int64",
    "Series2": "labels=1:[uint32] samples=2:[Sample] histograms=3:[Histogram] metadata=5:Metadata",
    "Request2": "symbols=4:[string] series=5:[Series2]",
}
_MESSAGES = message_classes(_SCHEMA)


def parse(message: str, encoded: bytes) -> Any:
    try:
        return _MESSAGES[message].FromString(encoded)
    except DecodeError:
        raise malformed("2.0" if message.endswith("2") else "1.0") from None


def malformed(version: str) -> Refusal:
    return Refusal("malformed", f"the body is not a remote write {version} request")


def buckets_of(histogram: Any) -> dict[float, float]:
    """A native histogram's counts by upper bound. Negative observations are left out."""
    counts = zip(
        _indexes(histogram), histogram.counts or accumulate(histogram.deltas), strict=False
    )
    if histogram.schema == _CUSTOM_BOUNDS_SCHEMA:
        return explicit_buckets(histogram.bounds, counts)
    zero_count = histogram.zero_count_int or histogram.zero_count_float
    return exponential_buckets(histogram.schema, zero_count, counts)


def _indexes(histogram: Any) -> Iterator[int]:
    end = 0
    for span in histogram.spans:
        start = end + span.offset
        end = start + span.length
        yield from range(start, end)
