"""A core's saved state as plain bytes and a plain description of them."""

from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

from collective_ai.runtime.arrays import Bytes


def encode_part(part: NDArray[Any] | bytes) -> tuple[dict[str, Any], Bytes]:
    """A JSON-ready description of one part of a state, and its bytes."""
    if isinstance(part, bytes):
        return {"bytes": len(part)}, np.frombuffer(part, np.uint8)
    layout = {"bytes": part.nbytes, "dtype": dtype_to_descr(part.dtype), "shape": part.shape}
    return layout, np.ascontiguousarray(part).reshape(-1).view(np.uint8)


def decode_part(layout: dict[str, Any], data: Bytes) -> NDArray[Any] | bytes:
    if "dtype" not in layout:
        return data.tobytes()
    return data.view(descr_to_dtype(_fields(layout["dtype"]))).reshape(layout["shape"])


def _fields(descr: Any) -> Any:
    """JSON turns a description's tuples into lists, and NumPy tells the two apart."""
    if isinstance(descr, str):
        return descr
    return [(name, _fields(kind), *map(tuple, shape)) for name, kind, *shape in descr]
