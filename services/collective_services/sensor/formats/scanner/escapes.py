"""A kernel that spells out JSON's optional escapes. It compiles when an escape first comes."""

import numpy as np

from collective_ai.runtime.arrays import Bytes, Ints
from collective_ai.runtime.kernels import borrowing_kernel
from collective_services.sensor.formats.scanner.tokens import BACKSLASH, SLASH, byte

_LOWER_U = ord("u")
_NOT_HEX = 1 << 16
_HEX = np.full(256, _NOT_HEX)
_HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]


@borrowing_kernel
def unescape(text: Bytes, ends: Ints) -> None:
    """Writes `\\/` as a slash and `\\u00e9` as UTF-8, in place, and moves each payload's end.

    An escape of ASCII or of a surrogate stays. What follows the last payload does not move.
    """
    at = to = 0
    for message in range(len(ends)):
        while at <= ends[message]:
            code, point = byte(text, at), 0
            if code != BACKSLASH:
                text[np.uint64(to)], at, to = code, at + 1, to + 1
                continue
            if byte(text, at + 1) == _LOWER_U and at + 6 <= ends[message]:
                for digit in range(at + 2, at + 6):
                    point = point << 4 | _HEX[byte(text, digit)]
            if 0x80 <= point < 0x800:
                text[to], text[to + 1] = 0xC0 | point >> 6, 0x80 | point & 0x3F
                at, to = at + 6, to + 2
            elif 0x800 <= point < 0xD800 or 0xE000 <= point < _NOT_HEX:
                text[to], text[to + 1] = 0xE0 | point >> 12, 0x80 | point >> 6 & 0x3F
                text[to + 2], at, to = 0x80 | point & 0x3F, at + 6, to + 3
            elif byte(text, at + 1) == SLASH:
                text[to], at, to = SLASH, at + 2, to + 1
            else:  # The next byte goes with it, since it may be a backslash too.
                text[to], text[to + 1], at, to = code, byte(text, at + 1), at + 2, to + 2
        ends[message] = to - 1
