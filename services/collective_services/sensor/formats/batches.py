"""JSON arrays of objects, which several formats use."""

from collections.abc import Callable
from typing import Any

from collective_services.sensor.refusals import Refusal, short_repr
from collective_services.sensor.rows import RowCollector

Fields = dict[str, Any]


def read_batch(rows: RowCollector, items: list[Any], read: Callable[[Fields], None]) -> None:
    """Read each object of a batch; one that is refused does not stop the others."""
    for index, item in enumerate(items):
        rows.item = index
        try:
            if not isinstance(item, dict):
                raise Refusal("malformed", f"a batch holds objects, not {short_repr(item)}")
            read(item)
        except Refusal as refusal:
            rows.refuse(refusal)
