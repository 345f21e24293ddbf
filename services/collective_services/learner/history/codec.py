"""A batch of points as bytes.

Each point becomes three 64-bit words that are mostly zero: the steps in its time and its value,
and its forecast. Words are stored one byte position at a time, which suits Zstandard. Times and
values come back exactly, the forecast's error to five digits, and the band to two.
"""

import struct

import cramjam
import numpy as np

from collective_ai.runtime.arrays import Bytes, Floats, Ints, Keys, Records
from collective_ai.runtime.kernels import kernel
from collective_ai.runtime.state.migrations import Incompatible, format_of, migrate
from collective_services.learner.history.points import POINT, PointBatch

_HEADER = struct.Struct("<HII")  # version, series, points
_PLANES = 3 * 8
_SERIES = np.dtype([("key", "<u8"), ("points", "<u4"), ("ts_digits", "u1"), ("value_digits", "u1")])

# Most senders print a few decimals. A run of such numbers is stored as whole ones; any other run,
# marked by `_AS_BITS`, as the bit patterns of its floats.
_POWERS = 10.0 ** np.arange(7)
_AS_BITS = len(_POWERS)
_WHOLE_MAX = 2.0**53


class DamagedChunkError(ValueError):
    """The bytes are not a chunk that this release can read."""


def encode(batch: PointBatch) -> bytes:
    points = batch.points
    series = np.empty(len(batch.keys), _SERIES)
    series["key"], series["points"] = batch.keys, np.diff(batch.starts)
    words = np.empty((3, len(points)), np.int64)
    series["ts_digits"] = _to_steps(points["ts"].copy(), batch.starts, words[0])
    series["value_digits"] = _to_steps(points["value"].copy(), batch.starts, words[1])
    _pack_forecasts(points, words[2])
    body = series.tobytes() + _to_planes(words).tobytes()
    header = _HEADER.pack(format_of("history"), len(series), len(points))
    return header + bytes(cramjam.zstd.compress(body, level=1))


def decode(chunk: bytes, wanted: Keys | None = None) -> PointBatch:
    """The chunk's points; given ascending `wanted` keys, at least the points of those."""
    series, planes = _opened(chunk)
    keys, starts = series["key"].copy(), np.zeros(len(series) + 1, np.int64)
    np.cumsum(series["points"], out=starts[1:])
    if starts[-1] != planes.shape[1]:
        raise DamagedChunkError("its series do not add up to its points")
    first, last = 0, len(keys)
    if wanted is not None:
        first, last = int(keys.searchsorted(wanted[0])), int(keys.searchsorted(wanted[-1], "right"))
    words = _from_planes(planes[:, starts[first] : starts[last]].copy())
    series, starts = series[first:last], starts[first : last + 1] - starts[first]
    points = np.empty(starts[-1], POINT)
    points["ts"] = _from_steps(words[0], starts, series["ts_digits"].copy())
    points["value"] = _from_steps(words[1], starts, series["value_digits"].copy())
    _unpack_forecasts(words[2], points)
    return PointBatch(keys[first:last], starts, points)


def _opened(chunk: bytes) -> tuple[Records, Bytes]:
    try:
        version, series_count, point_count = _HEADER.unpack_from(chunk)
        body = np.frombuffer(bytes(cramjam.zstd.decompress(chunk[_HEADER.size :])), np.uint8)
        body = migrate("history", {"body": body}, version)["body"]
        series, planes = np.split(body, [series_count * _SERIES.itemsize])
        return series.view(_SERIES), planes.reshape(_PLANES, point_count)
    except (struct.error, cramjam.DecompressionError, Incompatible, ValueError) as error:
        raise DamagedChunkError(str(error)) from error


@kernel
def _decimal_digits(numbers: Floats, start: int, stop: int) -> int:
    for digits in range(_AS_BITS):
        for at in range(start, stop):
            whole = np.rint(numbers[at] * _POWERS[digits])
            if not (abs(whole) < _WHOLE_MAX and whole / _POWERS[digits] == numbers[at]):
                break
        else:
            return digits
    return _AS_BITS


@kernel
def _to_steps(numbers: Floats, starts: Ints, words: Ints) -> Bytes:
    """Each series' zigzag differences. Returns the decimal digits that each needs."""
    bits, all_digits = numbers.view(np.int64), np.empty(len(starts) - 1, np.uint8)
    for series in range(len(all_digits)):
        digits = _decimal_digits(numbers, starts[series], starts[series + 1])
        all_digits[series], previous = digits, 0
        for at in range(starts[series], starts[series + 1]):
            whole = bits[at] if digits == _AS_BITS else int(np.rint(numbers[at] * _POWERS[digits]))
            step, previous = whole - previous, whole
            words[at] = (step << 1) ^ (step >> 63)
    return all_digits


@kernel
def _from_steps(words: Ints, starts: Ints, all_digits: Bytes) -> Floats:
    numbers = np.empty(len(words))
    bits = numbers.view(np.int64)
    for series in range(len(all_digits)):
        whole = 0
        for at in range(starts[series], starts[series + 1]):
            whole += ((words[at] >> 1) & (2**63 - 1)) ^ -(words[at] & 1)
            if all_digits[series] >= _AS_BITS:
                bits[at] = whole
            else:
                numbers[at] = whole / _POWERS[all_digits[series]]
    return numbers


@kernel
def _leading_bits(number: np.float32, count: int) -> int:
    """A float's first `count` bits, rounded."""
    return (int(np.float32(number).view(np.uint32)) + (1 << (31 - count))) >> (32 - count)


@kernel
def _from_leading_bits(word: int, count: int) -> np.float32:
    return np.uint32((word & ((1 << count) - 1)) << (32 - count)).view(np.float32)


@kernel
def _pack_forecasts(points: Records, words: Ints) -> None:
    """A band is often symmetric, so one side is XORed with the other."""
    for at in range(len(points)):
        point = points[at]
        below, above = _leading_bits(point["below"], 16), _leading_bits(point["above"], 16)
        error = _leading_bits(point["error"], 24)
        words[at] = error << 32 | below << 16 | (above ^ below)


@kernel
def _unpack_forecasts(words: Ints, points: Records) -> None:
    for at in range(len(points)):
        below = words[at] >> 16
        points[at]["error"] = _from_leading_bits(words[at] >> 32, 24)
        points[at]["below"] = _from_leading_bits(below, 16)
        points[at]["above"] = _from_leading_bits(words[at] ^ below, 16)


@kernel
def _to_planes(words: Ints) -> Bytes:
    planes = np.empty((_PLANES, words.shape[1]), np.uint8)
    for plane in range(_PLANES):
        source, target, shift = words[plane // 8], planes[plane], plane % 8 * 8
        for at in range(len(source)):
            target[at] = source[at] >> shift
    return planes


@kernel
def _from_planes(planes: Bytes) -> Ints:
    words = np.zeros((3, planes.shape[1]), np.int64)
    for plane in range(_PLANES):
        source, target, shift = planes[plane], words[plane // 8], plane % 8 * 8
        for at in range(len(source)):
            target[at] |= np.int64(source[at]) << shift
    return words
