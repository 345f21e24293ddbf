"""The one place where data stored by an older release is converted.

Everything that is stored carries the format it was written in. Its reader passes it through
`migrate`, which applies the changes of each later format in turn, so the rest of the code knows
only the current one. docs/stored-state.md has the steps for changing what is stored.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, TypeVar, cast

from collective_ai.runtime.state.migrations import to_format_2
from collective_ai.runtime.state.migrations.changes import Change, apply_changes

#: For each format, the changes that lead to it from the one before, by kind of data.
STEPS: dict[int, Mapping[str, Sequence[Change]]] = {2: to_format_2.CHANGES}
STATE_FORMAT = max(STEPS)
#: The type of a frame's forecasts in each earlier format.
OLD_FORECAST_DTYPES = {1: to_format_2.forecasts.DTYPE_BEFORE}

Stored = TypeVar("Stored")


class Incompatible(Exception):
    """What is stored does not fit this release or these settings."""


def migrate(kind: str, stored: Stored, stored_format: int) -> Stored:
    """`stored` in the current format. `kind` is a key of a step, such as "predictor".

    The argument may be changed in place.
    """
    if stored_format == STATE_FORMAT:
        return stored
    check_format(stored_format, f"the stored {kind} data")
    converted: Any = stored
    for target in range(max(stored_format, 1) + 1, STATE_FORMAT + 1):
        converted = apply_changes(STEPS[target][kind], converted)
    return cast(Stored, converted)


@cache
def format_of(kind: str) -> int:
    """The latest format that changed this kind of data. Older releases can read it until then."""
    return max((target for target, step in STEPS.items() if step[kind]), default=1)


def check_format(found: int, what: str) -> None:
    if found > STATE_FORMAT:
        raise Incompatible(
            f"{what} has format {found}, and this release reads up to {STATE_FORMAT}: upgrade it"
        )
