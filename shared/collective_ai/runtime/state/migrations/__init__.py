"""The one place where data stored by an older release is converted.

Everything that is stored carries the format it was written in. Its reader passes it through
`migrate`, which applies the changes of each later format in turn, so the rest of the code knows
only the current one. What names no format has format 1.

To change what is stored:

1. Add a line to the newest step, `to_format_N/`, in the file for that service or kind of data.
   `changes` has what a line can do. Derive new fields from old ones, so that models stay warm.
   Import no type or constant from the rest of the code: those will change again, and the step
   must not.
2. Run `python -m tests.resilience.fingerprint`, which records every stored field.
3. Run `python -m tests.resilience.write_site`, which keeps a small site's data folder and backup
   as a fixture.
4. Run `pytest tests/resilience/test_fingerprint.py tests/resilience/test_stored_format.py`.

Take care where the tests cannot help, or where the usual line will not do:

- A field that keeps its name and type but changes its meaning needs a migration, as does JSON that
  the fixture's site does not use.
- A handoff's parcel has only some parts of a state, so allow for missing ones.
- The order of a record's fields is free, unless it is stored as bare bytes, as `log/model` is. Use
  `changes.convert` for those.
- A step's `__init__.py` converts data that is held inside other data, history's chunks, and the
  records of `GROUPINGS`.

If the newest format is released, first begin a new one:

1. Create `to_format_N/` like the step before, with empty lists, and add it to `STEPS`.
2. Spell out the forecasts' type as it was released, and add it to `OLD_FORECAST_DTYPES`.
3. When the format is released, raise `RELEASED_FORMAT` in tests/resilience/fingerprint.py. Its
   step, fingerprint and fixture never change after that.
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
