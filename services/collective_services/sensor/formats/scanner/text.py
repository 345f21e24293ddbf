"""Many payloads as the one text that the kernels read."""

from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple

import numpy as np
import orjson

from collective_ai.runtime.arrays import Bytes, Ints
from collective_services.sensor.formats.scanner.escapes import unescape
from collective_services.sensor.limits import MESSAGE_BYTES_MAX


class Text(NamedTuple):
    """Payloads, then their rooms. Each has a NUL after it, which for a payload is at `ends`."""

    data: Bytes
    ends: Ints
    rooms_start: int


class Joiner:
    def __init__(self, unwanted_strings: Iterable[str]) -> None:
        self._unwanted = [orjson.dumps(each).lower() for each in unwanted_strings]

    def join(self, payloads: list[bytes], rooms: bytes) -> Text:
        """A payload is left empty if it is too large, is not UTF-8, or has an unwanted string."""
        lengths = np.fromiter(map(len, payloads), np.int64, len(payloads))
        data = bytearray(b"\0").join([*payloads, rooms])
        if lengths.max() > MESSAGE_BYTES_MAX or not self._is_wanted(data):
            fits = lengths <= MESSAGE_BYTES_MAX
            fits[fits] = [*map(self._is_wanted, compress(payloads, fits))]
            kept = [each if fit else b"" for each, fit in zip(payloads, fits.tolist(), strict=True)]
            data, lengths = bytearray(b"\0").join([*kept, rooms]), lengths * fits
        text = Text(
            np.frombuffer(data, np.uint8), (lengths + 1).cumsum() - 1, len(data) - len(rooms)
        )
        if b"\\" in data and not self._unwanted:  # An escape could hide an unwanted string.
            unescape(text.data, text.ends)
        return text

    def _is_wanted(self, data: bytes | bytearray) -> bool:
        try:
            data.isascii() or data.decode()
        except UnicodeDecodeError:
            return False
        return not (self._unwanted and any(map(data.lower().__contains__, self._unwanted)))
