"""What `status` says of senders whose clocks differ from the server's."""

import numpy as np

from collective_ai.runtime.arrays import Floats, Ints
from collective_ai.runtime.forecasting.status import LIVE_SECONDS
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.warnings import CountedWarning
from collective_ai.runtime.state.table import SeriesTable
from collective_services.predictor.clock import SKEW_CADENCES_MIN, SKEW_SECONDS_MIN


def skew_warnings(table: SeriesTable, now: float) -> list[CountedWarning]:
    """One for the slow senders and one for the fast, among those that still report."""
    states = table.columns["preprocessor"][: table.size]
    clocks = states["clock"]
    behind = clocks["steady_lag"] + clocks["correction"]
    rows = behind.nonzero()[0]
    cadences = SKEW_CADENCES_MIN * states["cadence"]["seconds"][rows]
    is_current = now - states["arrival"][rows] <= np.maximum(LIVE_SECONDS, cadences)
    rows = rows[is_current & (abs(behind[rows]) >= np.maximum(SKEW_SECONDS_MIN, cadences))]
    sides = {"behind": rows[behind[rows] > 0], "ahead of": rows[behind[rows] < 0]}
    return [_warning(table, side, rows, abs(behind)) for side, rows in sides.items() if len(rows)]


def _warning(table: SeriesTable, side: str, rows: Ints, skews: Floats) -> CountedWarning:
    worst = int(rows[skews[rows].argmax()])
    return {
        "topic": f"clocks {side}",
        "count": len(rows),
        "rank": float(skews[worst]),
        "text": f"clock skew: the times of {'/'.join(split_name(table.names[worst]))} are "
        f"{_rounded(skews[worst])} {side} the server's clock. Its readings are judged and can "
        "alert; check the sender's clock, and the room's timezone",
        "others": ". The times of {} more series are off by as much or less",
    }


def _rounded(seconds: float) -> str:
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 120 else f"{minutes / 60:,.1f} hours".replace(".0", "")
