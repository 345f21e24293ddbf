"""What the predictor says about one reading, and passes on to the comparator."""

from typing import Any, TypeAlias

import numpy as np

#: One item of a structured array inside a kernel, where its fields are attributes.
Record: TypeAlias = Any

#: Profiles and spreads are stored as float32, and multiples of a difference must still fit.
VALUE_MAX = 1e30
#: As good as zero. Added to what decays, it keeps that from becoming subnormal, which is slow.
TINY = 1e-30
#: A forecast's `profile` when past cycles say nothing. Unlike NaN, it compares equal to itself.
NO_PROFILE = np.inf

FORECAST = np.dtype(
    [
        (
            "observed",
            "f8",
        ),  # the value that was judged: for a counter, its rate; it must come first
        ("predicted", "f8"),  # from earlier readings only; a series' first reading predicts itself
        ("lower", "f8"),  # the nominal 99% band
        ("upper", "f8"),
        ("usual", "f8"),  # what is normal at this time, whatever the last few readings did
        ("profile", "f4"),  # what past cycles alone say of this time, as an offset from `usual`
        ("season_step", "f4"),  # how far the season moved `usual` since the previous reading
        ("excused", "f4"),  # the part of the error that slack in the calendar explains
        ("noise", "f4"),  # the recent mean absolute error
        ("floor", "f4"),  # the least noise that the reading can have, as a standard deviation
        ("trend", "f4"),  # the part of `season_step` that is steady growth, once that is usual
        ("cadence", "f4"),  # the usual seconds between the series' readings; 0 if unknown
        ("confidence", "f4"),  # in [0, 1], earned from the track record
        ("flags", "u2"),  # see `status` for this and the next three
        ("status", "u1"),  # what became of the row
        ("nature", "u1"),  # what kind of quantity the series is
        ("timeliness", "u1"),  # whether it came live, from a buffer or as history
        ("missing", "?"),  # a sharp rise or fall of a reliable template has failed to come
        ("mode", "u1"),  # which of the series' baselines judged it; 0 where there are no modes
    ],
    align=True,
)
