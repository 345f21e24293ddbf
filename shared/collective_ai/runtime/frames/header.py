"""What can be known of a stored frame without decoding it, which would load Numba."""

import struct

# A position is `sequence << ROW_BITS | row`; no message holds a million rows.
ROW_BITS = 20

MAGIC = b"CF"
# Magic, format, rows, names; bytes of the packed text, a forecast and the JSON; counts of runs;
# and how many of the rows are readings, which is 0 in a frame of release 0.1.
HEADER = struct.Struct("<2sHIIIIIIIIIII")


def is_frame(message: bytes) -> bool:
    return len(message) >= HEADER.size and message.startswith(MAGIC)


def readings_in(message: bytes) -> int:
    return HEADER.unpack_from(message)[-1] if is_frame(message) else 0
