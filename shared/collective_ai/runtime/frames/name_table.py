"""Many series names in a few arrays, so that no Python object exists per series.

Names are found by a 64-bit hash and then compared byte for byte, so a crafted collision cannot
make one publisher's series stand for another's.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from collective_ai.runtime.arrays import Bytes, Ints, Keys, Mask, Rows, grown
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.names import SEPARATOR

_SEPARATOR_BYTE = ord(SEPARATOR)
_SLASH_BYTE = ord("/")
# FNV-1a, finished as in SplitMix64 so that low bits are fit for slots and partitions.
# Stored state depends on these.
_FNV_BASIS, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_MIX_FIRST, _MIX_SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_UNSEEN = -2


class _NameArrays(NamedTuple):
    """Names, as kernels take them."""

    text: Bytes
    offsets: Ints
    keys: Keys
    room_keys: Keys

    def first(self, count: int) -> "Names":
        text, offsets = self.text[: self.offsets[count]], self.offsets[: count + 1]
        return Names(text, offsets, self.keys[:count], self.room_keys[:count])


@dataclass(frozen=True, slots=True)
class Names:
    """Name `i` is the UTF-8 bytes `text[offsets[i]:offsets[i + 1]]`."""

    text: Bytes
    offsets: Ints
    keys: Keys
    room_keys: Keys

    @classmethod
    def hashed(cls, text: Bytes, offsets: Ints) -> Self:
        keys, room_keys = np.empty((2, len(offsets) - 1), np.uint64)
        _hash(text, offsets, keys, room_keys)
        return cls(text, offsets, keys, room_keys)

    @classmethod
    def of(cls, names: Iterable[str]) -> Self:
        encoded = [name.encode() for name in names]
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        return cls.hashed(np.frombuffer(bytearray().join(encoded), np.uint8), offsets)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        offsets, start = [np.zeros(1, np.int64)], 0
        for part in parts:
            offsets.append(part.offsets[1:] + start)
            start += len(part.text)
        return cls(
            np.concatenate([part.text for part in parts]),
            np.concatenate(offsets),
            np.concatenate([part.keys for part in parts]),
            np.concatenate([part.room_keys for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: int | np.integer) -> str:
        return self.text[self.offsets[index] : self.offsets[index + 1]].tobytes().decode()

    def __iter__(self) -> Iterator[str]:
        text, offsets = self.text.tobytes(), self.offsets.tolist()
        return (text[offsets[i] : offsets[i + 1]].decode() for i in range(len(self)))

    def distinct(self, wanted: Rows | None = None) -> tuple["Names", Rows]:
        """The wanted names (all by default) once each, and where each one went."""
        index = NameIndex()
        rows = index.place(self, self._all() if wanted is None else wanted, len(self))
        return index.names, rows

    def picked(self, wanted: Rows) -> tuple["Names", Rows]:
        """`distinct`, for names that are distinct already."""
        count_max, numbers = min(len(self), len(wanted)), np.empty(len(wanted), np.int32)
        offsets = np.zeros(count_max + 1, np.int64)
        picked = _NameArrays(
            np.empty_like(self.text), offsets, *np.empty((2, count_max), np.uint64)
        )
        found = np.full(len(self), _UNSEEN, np.int32)
        size = _pick(self._arrays(), np.ascontiguousarray(wanted, np.int32), found, picked, numbers)
        return picked.first(size), numbers

    def under(self, root: str) -> Mask:
        """Which names are in the room `root` or below it."""
        found = np.ones(len(self), np.bool_)
        if root:
            _under(self.text, self.offsets, np.frombuffer(bytearray(root, "utf-8"), "u1"), found)
        return found

    def partitions(self, count: int) -> Ints:
        """The partition of each name. A room's series stay together."""
        return (self.room_keys % np.uint64(count)).astype(np.int64)

    def _arrays(self) -> _NameArrays:
        return _NameArrays(self.text, self.offsets, self.keys, self.room_keys)

    def _all(self) -> Rows:
        return np.arange(len(self), dtype=np.int32)


class NameIndex:
    """A growing set of names, numbered in the order in which they were added."""

    def __init__(self) -> None:
        self.size = 0
        self._stored = _NameArrays(
            np.zeros(0, np.uint8), np.zeros(1, np.int64), *np.zeros((2, 0), np.uint64)
        )
        self._slots = np.zeros(2, np.int32)  # open addressing; a name's number plus one

    @property
    def names(self) -> Names:
        return self._stored.first(self.size)

    def place(self, names: Names, wanted: Rows, size_max: int) -> Rows:
        """The number of each `names[wanted[i]]`; new ones are added up to `size_max`, then -1."""
        count_max = max(self.size, min(size_max, self.size + min(len(names), len(wanted))))
        if count_max > self.size:
            self._reserve(count_max, self._stored.offsets[self.size] + len(names.text))
        numbers = np.empty(len(wanted), np.int32)
        self.size = _place(
            self._stored,
            self._slots,
            self.size,
            count_max,
            names._arrays(),
            np.ascontiguousarray(wanted, np.int32),
            np.full(len(names), _UNSEEN, np.int32),
            numbers,
        )
        return numbers

    def _reserve(self, count: int, text_bytes: int) -> None:
        text, offsets, keys, room_keys = self._stored
        text, offsets = grown(text, text_bytes), grown(offsets, count + 1)
        self._stored = _NameArrays(text, offsets, grown(keys, count), grown(room_keys, count))
        if 2 * count > len(self._slots):
            self._slots = np.zeros(1 << (2 * count).bit_length(), np.int32)
            _refill(self._slots, self._stored.keys, self.size)


@borrowing_kernel
def _hash(text: Bytes, offsets: Ints, keys: Keys, room_keys: Keys) -> None:
    """Three names at a time, since each byte of one must wait for the byte before."""
    last = len(keys) - 1
    for first in range(0, last + 1, 3):
        names = first, min(first + 1, last), min(first + 2, last)
        a, b, c = offsets[first], offsets[names[1]], offsets[names[2]]
        shared = min(offsets[first + 1] - a, offsets[names[1] + 1] - b, offsets[names[2] + 1] - c)
        x = y = z = (_FNV_BASIS, _FNV_BASIS)
        for at in range(shared):
            x, y, z = _fed(x, text, a + at), _fed(y, text, b + at), _fed(z, text, c + at)
        for name in names:
            for at in range(offsets[name] + shared, offsets[name + 1]):
                x = _fed(x, text, at)
            keys[name], room_keys[name], x, y = _mixed(x[0]), _mixed(x[1]), y, z


@borrowing_kernel
def _fed(hashes: tuple[np.uint64, np.uint64], text: Bytes, at: int) -> tuple[np.uint64, np.uint64]:
    """The running hash and that of the room, after one more byte."""
    code = np.uint64(text[np.uint64(at)])
    return (hashes[0] ^ code) * _FNV_PRIME, hashes[0] if code == _SEPARATOR_BYTE else hashes[1]


@borrowing_kernel
def _mixed(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * _MIX_FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _MIX_SECOND
    return bits ^ (bits >> np.uint64(31))


@borrowing_kernel
def _refill(slots: Rows, keys: Keys, size: int) -> None:
    last = len(slots) - 1
    for number in range(size):
        slot = np.int64(keys[number]) & last
        while slots[slot]:
            slot = (slot + 1) & last
        slots[slot] = number + 1


@borrowing_kernel
def _place(
    stored: _NameArrays,
    slots: Rows,
    size: int,
    size_max: int,
    incoming: _NameArrays,
    wanted: Rows,
    found: Rows,
    numbers: Rows,
) -> int:
    last, number = len(slots) - 1, -1
    for row in range(len(wanted)):
        name = wanted[row]
        if found[name] == _UNSEEN:
            # Series mostly come in the same order each time, and that guess misses no cache.
            number += 1
            if not (number < size and _is_same(stored, number, incoming, name)):
                slot = np.int64(incoming.keys[name]) & last
                while slots[slot] and not _is_same(stored, slots[slot] - 1, incoming, name):
                    slot = (slot + 1) & last
                if not slots[slot] and size < size_max:
                    _copy(incoming, name, stored, size)
                    slots[slot] = size = size + 1
                number = slots[slot] - 1
            found[name] = number
        numbers[row] = found[name]
    return size


@borrowing_kernel
def _pick(
    incoming: _NameArrays, wanted: Rows, found: Rows, picked: _NameArrays, numbers: Rows
) -> int:
    size = 0
    for row in range(len(wanted)):
        name = wanted[row]
        if found[name] == _UNSEEN:
            _copy(incoming, name, picked, size)
            found[name] = size
            size += 1
        numbers[row] = found[name]
    return size


@borrowing_kernel
def _is_same(these: _NameArrays, this: int, those: _NameArrays, that: int) -> bool:
    if these.keys[this] != those.keys[that]:
        return False
    first = these.text[these.offsets[this] : these.offsets[this + 1]]
    second = those.text[those.offsets[that] : those.offsets[that + 1]]
    differing = np.uint8(len(first) != len(second))
    for at in range(min(len(first), len(second))):
        differing |= first[at] ^ second[at]
    return not differing


@borrowing_kernel
def _copy(source: _NameArrays, name: int, target: _NameArrays, place: int) -> None:
    text = source.text[source.offsets[name] : source.offsets[name + 1]]
    destination = target.text[target.offsets[place] :]
    for at in range(len(text)):
        destination[at] = text[at]
    target.offsets[place + 1] = target.offsets[place] + len(text)
    target.keys[place], target.room_keys[place] = source.keys[name], source.room_keys[name]


@borrowing_kernel
def _under(text: Bytes, offsets: Ints, root: Bytes, found: Mask) -> None:
    for name in range(len(found)):
        start, at = offsets[name], 0
        if offsets[name + 1] - start <= len(root):
            found[name] = False
            continue
        while at < len(root) and text[start + at] == root[at]:
            at += 1
        after = text[start + at]
        found[name] = at == len(root) and (after == _SLASH_BYTE) | (after == _SEPARATOR_BYTE)
