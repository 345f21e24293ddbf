"""Whether a golden signal has moved far enough for users to feel it.

A busy service's signals are so steady that a harmless change is far outside any band, and a new
service has no band yet. So a signal is measured against its recent level, by a factor. That grows
for a signal that often swings, and what past days did at this time is allowed too.
"""

from enum import IntEnum

import numpy as np

from collective_ai.runtime.arrays import Floats, Records, Rows
from collective_ai.runtime.forecasting.forecast import NO_PROFILE, Record
from collective_ai.runtime.forecasting.status import RowStatus
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.margins import FAILING_SHARE, LATENCY_RISE, RETURN_SHARE
from collective_ai.runtime.settings.metric_defaults import SIGNALS
from collective_ai.runtime.times import DAY_SECONDS
from collective_services.comparator.news import is_news_due

#: Load moves latency by less than this between night and day. Beyond it, a creep is a fault.
LATENCY_CREEP = 1.75
# A signal is off when it is `rise` x (level + `floor`) above its level, or `fall` x level below.
# The level follows what is gradual, but only to `creep` times the mean over `slow_seconds`.
_MARGINS = {
    # A campaign doubles traffic and harms nobody, so only a flood counts, and one request a
    # second is none. Half is gone when one of two zones is. A surge is over within three hours.
    "traffic": (3.0, 1.0, 0.5, np.inf, 3 * 3600),
    # Ordinary error ratios wander by half. They have no daily pattern to follow.
    "error_ratio": (1.0, FAILING_SHARE, np.inf, 1.0, DAY_SECONDS),
    # One crawler or one wrong client can cause several percent.
    "client_error_ratio": (2.0, 0.05, np.inf, 1.0, DAY_SECONDS),
    "latency_p50": (LATENCY_RISE, 0.0, np.inf, LATENCY_CREEP, DAY_SECONDS),
    "latency_p99": (LATENCY_RISE, 0.0, np.inf, LATENCY_CREEP, DAY_SECONDS),
}
MARGINS = np.array(
    [_MARGINS[signal] for signal in SIGNALS],
    [(name, "f8") for name in ("rise", "floor", "fall", "creep", "slow_seconds")],
)
#: Long beside the onset of a fault, and short beside a morning's ramp.
LEVEL_SECONDS = 900.0
#: A margin is at least this many mean swings, which is four standard deviations of normal noise.
SWINGS = 5.0
#: A level rests on at least this many readings, however slowly they come.
READINGS_MIN = 5
#: It must be back for this long, which takes two readings or more at the usual intervals.
RETURN_SECONDS = 45.0
#: After this long off, which outlasts most outages, the new level is the expected one.
SETTLE_SECONDS = DAY_SECONDS / 4

HARM = np.dtype(
    [
        ("since", "f8"),  # when it went off; 0 if it is not
        ("clear_since", "f8"),  # while off, since when it has been back
        ("level", "f4"),  # frozen while it is off
        ("slow_level", "f4"),
        ("swing", "f4"),  # the mean distance from the level, as a share of it
        ("latest", "f4"),
        ("old_level", "f4"),  # before it settled
        ("readings", "u4"),
        ("readings_off", "u4"),
        ("has_settled", "?"),
    ],
    align=True,
)
HARM_FINDING = np.dtype([("at", "i8"), ("step", "i8"), ("ratio", "f8"), ("expected", "f8")])


class HarmStep(IntEnum):
    NONE = 0
    OFF = 1
    BACK = 2
    SETTLED = 3
    RETURNED = 4


@borrowing_kernel
def follow_harm(
    states: Records,
    room_rules: tuple[Records, Records],
    margins: Records,
    rows: Rows,
    times: Floats,
    forecasts: Records,
    found: Records,
) -> int:
    (rules, links), count = room_rules, 0
    for at in range(len(rows)):
        if rows[at] < 0 or forecasts[at].status != RowStatus.JUDGED:
            continue
        link = links[rows[at]]
        if 0 < link.signal <= len(margins):
            state, margin, rule = states[rows[at]], margins[link.signal - 1], rules[link.rule]
            ratio, expected = _times_its_margin(state, margin, rule, forecasts[at])
            step = _advance(state, margin, forecasts[at], times[at], ratio)
            if step != HarmStep.NONE.value:
                finding = found[count]
                finding.at, finding.step, finding.ratio, finding.expected = (
                    at,
                    step,
                    ratio,
                    expected,
                )
                count += 1
    return count


@borrowing_kernel
def _times_its_margin(
    state: Record, margin: Record, rule: Record, forecast: Record
) -> tuple[float, float]:
    """How many margins the reading is off, and from what."""
    value, level = forecast.observed, float(state.level)
    is_rise = value > level or margin.fall == np.inf
    if state.readings < READINGS_MIN or rule.direction == (-1 if is_rise else 1):
        return 0.0, level
    if is_rise and margin.creep < np.inf:
        level = min(level, margin.creep * state.slow_level)
    elif not is_rise:  # The end of a surge is no fall.
        level = min(level, float(state.slow_level))
    if forecast.profile != NO_PROFILE and state.readings * forecast.cadence >= DAY_SECONDS:
        seasonal = forecast.usual + forecast.profile
        level = max(level, seasonal) if is_rise else min(level, seasonal)
    share = max(margin.rise if is_rise else margin.fall, SWINGS * state.swing) / rule.sensitivity
    scale = level + margin.floor if is_rise else level
    if scale <= 0:
        return 0.0, level
    distance = value - level if is_rise else level - value
    return distance / max(share * scale, rule.min_deviation), level


@borrowing_kernel
def _advance(state: Record, margin: Record, forecast: Record, ts: float, ratio: float) -> int:
    value = state.latest = forecast.observed
    has_returned = state.has_settled and abs(value - state.old_level) < abs(value - state.level) / 2
    if has_returned and not state.since:
        state.level = state.slow_level = state.old_level
        state.has_settled = False
        return HarmStep.RETURNED.value
    _learn(state, margin, value, max(forecast.cadence, 1.0), ratio > 1 or state.since > 0)
    if not state.since and ratio <= 1:
        return HarmStep.NONE.value
    if not state.since:
        state.since, state.readings_off = ts, 0
    state.clear_since = state.clear_since or ts if ratio <= RETURN_SHARE else 0.0
    if state.clear_since and ts - state.clear_since >= RETURN_SECONDS:
        state.since = state.clear_since = 0.0
        return HarmStep.BACK.value
    if ts - state.since >= SETTLE_SECONDS and not state.clear_since:
        state.old_level, state.has_settled = state.level, True
        state.level, state.slow_level, state.since = value, value, 0.0
        return HarmStep.SETTLED.value
    state.readings_off += ratio > 1
    is_news = ratio > 1 and is_news_due(state.readings_off, True)
    return HarmStep.OFF.value if is_news else HarmStep.NONE.value


@borrowing_kernel
def _learn(state: Record, margin: Record, value: float, cadence: float, is_off: bool) -> None:
    """Faults widen the margin over a day, so a habit does and a single one does not."""
    state.readings += 1
    plain_mean = 0.0 if is_off else 1 / state.readings
    day_rate = max(plain_mean, min(cadence / DAY_SECONDS, 1.0))
    scale = state.level + margin.floor
    if state.readings > 1 and scale > 0:
        swing = min(abs(value - state.level) / scale, 1.0)
        state.swing += day_rate * (swing - state.swing)
    if not is_off:
        rate = max(plain_mean, min(cadence / LEVEL_SECONDS, 1 / READINGS_MIN))
        state.level += rate * (value - state.level)
        slow_rate = max(plain_mean, min(cadence / margin.slow_seconds, 1 / READINGS_MIN))
        state.slow_level += slow_rate * (value - state.slow_level)
