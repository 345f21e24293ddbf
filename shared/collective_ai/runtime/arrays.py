"""Names for the array types that cross module boundaries, and how such arrays grow."""

import mmap
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Rows: TypeAlias = NDArray[np.int32]
Keys: TypeAlias = NDArray[np.uint64]
Bytes: TypeAlias = NDArray[np.uint8]
Mask: TypeAlias = NDArray[np.bool_]
Records: TypeAlias = NDArray[Any]

# What a core saves: plain arrays and plain bytes, by name.
State: TypeAlias = dict[str, NDArray[Any] | bytes]

Item = TypeVar("Item", bound=np.generic)

_MAPPED_BYTES_MIN = 1 << 16


def opaque(records: Records) -> Records:
    """NumPy copies structured items field by field, and opaque ones many times faster."""
    return records.view(f"V{records.itemsize}")


def is_blank(array: NDArray[Any]) -> bool:
    """Whether it has items, and all their bytes are zero."""
    return len(array) > 0 and not np.ascontiguousarray(array).view(np.uint8).max()


def grown(array: NDArray[Item], length: int) -> NDArray[Item]:
    """`array` if it holds `length` items, else a zero-padded copy with room to spare.

    Spare room costs no memory until it is written, and nor does an array that is blank.
    """
    if len(array) >= length:
        return array
    length = max(length, 2 * len(array))
    if length * array.itemsize < _MAPPED_BYTES_MIN or not is_blank(array):
        larger = np.zeros(length, array.dtype)
        # As bytes: NumPy would copy records field by field.
        larger[: len(array)].view(np.uint8)[:] = array.view(np.uint8)
        return larger
    # The allocator may clear reused memory by writing to it, and a new mapping is clear already.
    mapping = mmap.mmap(-1, length * array.itemsize, mmap.MAP_PRIVATE)
    return np.frombuffer(mapping, array.dtype)
