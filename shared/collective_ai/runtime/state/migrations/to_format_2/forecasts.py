"""The forecasts of a frame in a PREDICTED log: an array of records."""

import numpy as np

from collective_ai.runtime.state.migrations import changes

# A frame holds the records' bytes without their type, so here is the type that format 1 wrote.
DTYPE_BEFORE = np.dtype(
    [(name, "f8") for name in ("observed", "predicted", "lower", "upper", "usual")]
    + [(name, "f4") for name in ("profile", "season_step", "excused", "noise", "confidence")]
    + [("missing", "?"), ("status", "u1"), ("flags", "u1"), ("mode", "u1")],
    align=True,
)

CHANGES: list[changes.Change] = [
    changes.convert("flags", lambda flags: flags.astype("u2")),
    changes.add("nature", lambda forecasts: (forecasts["flags"] & 1).astype("u1")),
    *(changes.add(field, np.float32(0)) for field in ("floor", "trend", "cadence")),
    changes.add("timeliness", np.uint8(0)),
]
