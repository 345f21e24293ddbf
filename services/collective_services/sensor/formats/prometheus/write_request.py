"""The protobuf of a remote write 1.0 request.

Each sample comes with all its labels, and the protobuf library takes microseconds to hand them
over. So a kernel finds the samples, and the library reads only labels that were not seen before.
"""

from typing import Any

import numpy as np

from collective_ai.runtime.arrays import Bytes, Ints, Records
from collective_ai.runtime.kernels import borrowing_kernel
from collective_services.sensor.formats.prometheus.messages import malformed, parse
from collective_services.sensor.limits import ROWS_MAX
from collective_services.sensor.refusals import Refusal

# A sample's labels are the bytes from `labels_start` to `labels_end`.
SAMPLE = np.dtype([(field, "i8") for field in ("labels_start", "labels_end", "bits", "ts_ms")])

_VARINT, _FIXED_64, _BYTES, _FIXED_32 = 0, 1, 2, 5
_SERIES = _LABEL = 1 << 3 | _BYTES
_SAMPLE, _METADATA, _HISTOGRAM = 2 << 3 | _BYTES, 3 << 3 | _BYTES, 4 << 3 | _BYTES
_VALUE, _TIMESTAMP = 1 << 3 | _FIXED_64, 2 << 3 | _VARINT
_BROKEN, _TOO_MANY = -1, -2


class WriteRequest:
    def __init__(self, body: bytes) -> None:
        self._body = body
        samples = np.empty(min(ROWS_MAX, len(body) // 2), SAMPLE)
        count, self._histograms, self._has_metadata = _walk(np.frombuffer(body, np.uint8), samples)
        if count == _BROKEN:
            raise malformed("1.0")
        if count == _TOO_MANY or self._histograms > ROWS_MAX:
            raise Refusal("too_large", f"a request holds at most {ROWS_MAX} samples")
        self.samples = samples[:count]

    def label_bytes(self) -> tuple[list[bytes], Ints]:
        """For each series, in a form that `labels` reads; and which is each sample's."""
        starts, ends, body = self.samples["labels_start"], self.samples["labels_end"], self._body
        is_first = np.diff(starts, prepend=-1) != 0
        spans = zip(starts[is_first].tolist(), ends[is_first].tolist(), strict=True)
        return [body[start:end] for start, end in spans], is_first.cumsum() - 1

    def native_histograms(self) -> list[Any]:
        """The series that have any, with their labels."""
        found = parse("Histograms", self._body).series if self._histograms else []
        return [series for series in found if series.histograms]

    def metadata(self) -> list[tuple[str, int]]:
        """Each family's name, and the number of its type."""
        found = parse("Request", self._body).metadata if self._has_metadata else []
        return [(each.family, each.type) for each in found]


def labels(encoded: bytes) -> dict[str, str]:
    return {label.name: label.value for label in parse("Series", encoded).labels}


@borrowing_kernel
def _varint(body: Bytes, at: int, end: int) -> tuple[int, int]:
    """The number and the offset after it, which is past `end` if the number is cut short."""
    number = 0
    for shift in range(0, 70, 7):
        if at >= end:
            break
        number |= (body[at] & 0x7F) << shift
        at += 1
        if body[at - 1] < 0x80:
            return number, at
    return 0, end + 1


@borrowing_kernel
def _field(body: Bytes, at: int, end: int) -> tuple[int, int, int]:
    """A field's tag, and where its content starts and ends. A broken field has the tag 0."""
    tag, start = _varint(body, at, end)
    wire, length = tag & 7, -1
    if wire == _VARINT:
        length = _varint(body, start, end)[1] - start
    elif wire == _BYTES:
        length, start = _varint(body, start, end)
    elif wire in (_FIXED_64, _FIXED_32):
        length = 8 if wire == _FIXED_64 else 4
    return (tag, start, start + length) if 0 <= length <= end - start else (0, end, end)


@borrowing_kernel
def _read_sample(body: Bytes, at: int, end: int, sample: Any) -> bool:
    sample["bits"] = sample["ts_ms"] = 0
    while at < end:
        tag, start, at = _field(body, at, end)
        if tag == _VALUE:
            bits = 0
            for index in range(8):
                bits |= (body[start + index] & 0xFF) << (8 * index)
            sample["bits"] = bits
        elif tag == _TIMESTAMP:
            sample["ts_ms"] = _varint(body, start, at)[0]
        elif not tag:
            return False
    return True


@borrowing_kernel
def _read_series(body: Bytes, at: int, end: int, samples: Records, count: int) -> tuple[int, int]:
    """The new number of samples, and the number of native histograms."""
    first, histograms = count, 0
    labels_start = labels_end = 0
    while at < end:
        field_start = at
        tag, start, at = _field(body, at, end)
        if tag == _LABEL:
            labels_start, labels_end = labels_start or field_start, at
        elif tag == _SAMPLE and count == len(samples):
            return _TOO_MANY, 0
        elif not tag or (tag == _SAMPLE and not _read_sample(body, start, at, samples[count])):
            return _BROKEN, 0
        count += tag == _SAMPLE
        histograms += tag == _HISTOGRAM
    for index in range(first, count):
        samples[index]["labels_start"], samples[index]["labels_end"] = labels_start, labels_end
    return count, histograms


@borrowing_kernel
def _walk(body: Bytes, samples: Records) -> tuple[int, int, bool]:
    at = count = histograms = 0
    has_metadata = False
    while at < len(body) and count >= 0:
        tag, start, at = _field(body, at, len(body))
        if tag == _SERIES:
            count, more = _read_series(body, start, at, samples, count)
            histograms += more
        elif not tag:
            count = _BROKEN
        has_metadata |= tag == _METADATA
    return count, histograms, has_metadata
