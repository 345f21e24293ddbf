"""Loading that matches by name and guesses nothing.

Migrations have run by now, so any difference from what the code expects is a missing migration.
Filling in zeros or defaults would hide it, and judge readings on a wrong model.
"""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
import orjson
from pydantic import TypeAdapter, ValidationError

from collective_ai.runtime.arrays import Records
from collective_ai.runtime.state.migrations import Incompatible

_ADVICE = "A change to what is stored needs a migration: see `state.migrations`."

Loaded = TypeVar("Loaded")


def require_names(stored: Iterable[str], expected: Iterable[str], what: str) -> None:
    found, wanted = set(stored), set(expected)
    differences = [f"lacks {name}" for name in sorted(wanted - found)]
    differences += [f"has an unknown {name}" for name in sorted(found - wanted)]
    if differences:
        raise Incompatible(f"the stored {what} {' and '.join(differences)}. {_ADVICE}")


def as_dtype(stored: Records, dtype: np.dtype[Any], what: str) -> Records:
    """The same records laid out as `dtype`. Only the order and padding of fields may differ."""
    if stored.dtype == dtype:
        return stored.view(dtype)
    records = np.zeros(stored.shape, dtype)
    _copy_fields(stored, records, what)
    return records


def load_json(adapter: TypeAdapter[Loaded], stored: bytes, what: str) -> Loaded:
    """Like `adapter.validate_json`, but no default is filled in and no unknown key is dropped."""
    try:
        loaded = adapter.validate_json(stored)
    except ValidationError as error:
        raise Incompatible(f"the stored {what} does not fit: {error}. {_ADVICE}") from None
    if (saved_again := adapter.dump_json(loaded)) != stored:
        _require_same_keys(orjson.loads(stored), orjson.loads(saved_again), what)
    return loaded


def from_row(row_type: type[Loaded], row: Sequence[Any]) -> Loaded:
    """A dataclass or a named tuple from a JSON list, which must have a place for every field."""
    if len(row) != (count := len(row_type.__annotations__)):
        what = f"{row_type.__name__} has {len(row)} fields, not {count}"
        raise Incompatible(f"the stored {what}. {_ADVICE}")
    return row_type(*row)


def _require_same_keys(stored: Any, expected: Any, what: str) -> None:
    if isinstance(stored, dict) and isinstance(expected, dict):
        if stored.keys() != expected.keys():
            require_names(stored, expected, what)
        for key, value in stored.items():
            _require_same_keys(value, expected[key], f"{what}.{key}")
    elif isinstance(stored, list) and isinstance(expected, list):
        for item, expected_item in zip(stored, expected, strict=False):
            _require_same_keys(item, expected_item, what)


def _copy_fields(source: Records, target: Records, what: str) -> None:
    if source.shape == target.shape and source.dtype == target.dtype:
        target[...] = source
    elif source.shape == target.shape and source.dtype.names and target.dtype.names:
        require_names(source.dtype.names, target.dtype.names, what)
        for name in target.dtype.names:
            _copy_fields(source[name], target[name], f"{what}.{name}")
    else:
        found, wanted = (f"{each.dtype}{list(each.shape[1:]) or ''}" for each in (source, target))
        raise Incompatible(f"the stored {what} is {found}, not {wanted}. {_ADVICE}")
