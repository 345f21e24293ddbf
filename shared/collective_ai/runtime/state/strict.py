"""Loading that matches by name and guesses nothing.

Migrations have run by now, so any difference from what the code expects is a missing migration.
Filling in zeros or defaults would hide it, and judge readings on a wrong model.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from collective_ai.runtime.arrays import Records
from collective_ai.runtime.state.migrations import Incompatible

_ADVICE = "A change to what is stored needs a migration: see docs/stored-state.md."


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
