"""What the predictor says about one reading, and passes on to the comparator."""

from typing import Any, TypeAlias

import numpy as np

#: One item of a structured array inside a kernel, where its fields are attributes.
Record: TypeAlias = Any

#: Profiles are stored as float32, and the difference of two values must still fit.
VALUE_MAX = 1e36

FORECAST = np.dtype(
    [
        ("observed", "f8"),  # the value that was judged: for a counter, its rate
        ("predicted", "f8"),  # from earlier readings only; a series' first reading predicts itself
        ("lower", "f8"),  # the nominal 99% band
        ("upper", "f8"),
        ("usual", "f8"),  # what is normal at this time, whatever the last few readings did
        ("confidence", "f4"),  # in [0, 1], earned from the track record
        ("verdict", "u1"),  # the predictor core's: what became of the row
        ("flags", "u1"),  # see `collective_ai.verdicts` for both
        ("mode", "u1"),  # which of the series' baselines judged it; 0 where there are no modes
    ],
    align=True,
)
