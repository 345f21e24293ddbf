"""How one forecaster has done on one series, against the built-in model on the same readings.

Its own bands and confidence play no part. The band that is served comes from its errors.
"""

from typing import Literal, TypeAlias

from typing_extensions import TypedDict

from collective_ai.runtime.forecasting import band
from collective_services.predictor.outside.curve import Curve

#: It can take over after this many readings, and its errors are averaged over about twice as many.
TRIAL_READINGS = 32
ERROR_RATE = 1 / (2 * TRIAL_READINGS)
#: It takes over below this share of the built-in model's error, and stays until it is no better.
WINNING_SHARE = 0.9
#: A trusted forecaster need not win, since it may differ only in rare events. It must keep up.
TRUSTED_SHARE_MAX = 1.25
#: Errors are cut to this many of the built-in half-bands, so that a glitch decides nothing.
ERROR_BANDS_MAX = 4.0
#: Once it has fallen this many half-bands behind, however good it was, its trial starts again.
DEFICIT_BANDS_MAX = 2.0
#: So it does after this many readings in a row that its curve did not cover.
MISSED_MAX = 2 * TRIAL_READINGS
#: One reading in a hundred is outside the band, so a foreseen reading gets more room than that.
FORESEEN_BANDS = 1.5

StandingState: TypeAlias = Literal["serving", "trial", "behind", "absent"]


class Standing(TypedDict):
    curve: Curve
    age: int  # the series' readings since the forecaster's first point
    scored: int  # those that it has forecast since its trial last started
    missed: int  # the latest ones in a row that it did not
    late_points: int
    error: float
    built_in_error: float
    deficit: float  # its excess error since it was last ahead (Page's cumulative sum)
    multiple: float  # of `error`, for half of a 99% band
    low: float  # the range of the readings that it has forecast
    high: float
    is_winning: bool


def new_standing() -> Standing:
    return {
        "curve": [],
        "age": 0,
        "scored": 0,
        "missed": 0,
        "late_points": 0,
        "error": 0.0,
        "built_in_error": 0.0,
        "deficit": 0.0,
        "multiple": band.MULTIPLE_FIRST,
        "low": 0.0,
        "high": 0.0,
        "is_winning": False,
    }


def score(
    standing: Standing, value: float, observed: float, built_in: float, built_in_width: float
) -> None:
    """Learn from a reading that it had forecast as `value`."""
    error, built_in_error = abs(observed - value), abs(observed - built_in)
    standing["age"] += 1
    standing["missed"] = 0
    standing["deficit"] = max(0.0, standing["deficit"] + error - built_in_error)
    if standing["deficit"] > DEFICIT_BANDS_MAX * built_in_width:
        _restart_trial(standing)
    if standing["scored"]:
        step = band.STEP * ((error > half_width(standing)) - band.MISS_SHARE)
        standing["multiple"] = max(band.MULTIPLE_MIN, standing["multiple"] * (1 + step))
    else:
        standing["low"] = standing["high"] = observed
    standing["low"] = min(standing["low"], observed)
    standing["high"] = max(standing["high"], observed)
    standing["scored"] += 1
    rate, limit = max(ERROR_RATE, 1 / standing["scored"]), ERROR_BANDS_MAX * built_in_width
    standing["error"] += rate * (min(error, limit) - standing["error"])
    standing["built_in_error"] += rate * (min(built_in_error, limit) - standing["built_in_error"])
    share = 1.0 if standing["is_winning"] else WINNING_SHARE
    is_better = standing["error"] < share * standing["built_in_error"]
    standing["is_winning"] = is_better and standing["scored"] >= TRIAL_READINGS


def miss(standing: Standing) -> None:
    """Note a reading that its curve did not cover."""
    standing["age"] += 1
    standing["missed"] += 1
    if standing["missed"] == MISSED_MAX:
        _restart_trial(standing)


def half_width(standing: Standing) -> float:
    return standing["multiple"] * standing["error"]


def may_serve(standing: Standing, value: float) -> bool:
    """Even a winner's value is not served if it is farther from the known range than its span."""
    span = standing["high"] - standing["low"]
    return standing["is_winning"] and standing["low"] - span <= value <= standing["high"] + span


def error_share(standing: Standing) -> float:
    """A winner's error, as a share of the built-in model's."""
    return standing["error"] / standing["built_in_error"]


def has_foreseen(standing: Standing, value: float, observed: float) -> bool:
    keeps_up = standing["error"] <= TRUSTED_SHARE_MAX * standing["built_in_error"]
    is_near = abs(observed - value) <= FORESEEN_BANDS * half_width(standing)
    return standing["scored"] >= TRIAL_READINGS and keeps_up and is_near


def has_left(standing: Standing) -> bool:
    return standing["missed"] >= MISSED_MAX and not standing["curve"]


def has_had_its_chance(standing: Standing) -> bool:
    return not standing["is_winning"] and standing["age"] >= 2 * TRIAL_READINGS


def state_of(standing: Standing, is_serving: bool) -> StandingState:
    if standing["missed"]:
        return "absent"
    if is_serving:
        return "serving"
    return "behind" if standing["age"] >= TRIAL_READINGS else "trial"


def _restart_trial(standing: Standing) -> None:
    standing["scored"], standing["deficit"], standing["is_winning"] = 0, 0.0, False
    standing["multiple"] = band.MULTIPLE_FIRST
