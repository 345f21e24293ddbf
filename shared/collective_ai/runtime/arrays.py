"""Names for the array types that cross module boundaries."""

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


def opaque(records: Records) -> Records:
    """NumPy copies structured items field by field, and opaque ones many times faster."""
    return records.view(f"V{records.itemsize}")


def grown(array: NDArray[Item], length: int) -> NDArray[Item]:
    """`array` if it holds `length` items, else a zero-padded copy with room to spare.

    Spare room costs no memory until it is written.
    """
    if len(array) >= length:
        return array
    larger = np.zeros(max(length, 2 * len(array)), array.dtype)
    # As bytes: NumPy would copy records field by field.
    larger[: len(array)].view(np.uint8)[:] = array.view(np.uint8)
    return larger
