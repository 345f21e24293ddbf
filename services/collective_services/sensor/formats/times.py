"""The time of a reading, from the ways in which senders write it."""

from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo

from collective_ai.runtime.kernels import borrowing_kernel
from collective_services.sensor.formats.values import parse_number
from collective_services.sensor.limits import DRIFT_SECONDS_MAX
from collective_services.sensor.refusals import Refusal, short_repr

TIME_KEYS = ("ts", "time", "timestamp")

# As seconds this is the year 5138, and as milliseconds 1973.
EPOCH_SECONDS_MAX = 1e11


def epoch_seconds(count: float) -> float:
    """Seconds, milliseconds, microseconds and nanoseconds are told apart by size."""
    if count < EPOCH_SECONDS_MAX:
        return count
    if count < EPOCH_SECONDS_MAX * 1e3:
        return count / 1e3
    return count / 1e6 if count < EPOCH_SECONDS_MAX * 1e6 else count / 1e9


compiled_epoch_seconds = borrowing_kernel(epoch_seconds)


def parse_time(given: object, timezone: str | tzinfo, arrival: float = 0.0) -> float:
    """`timezone` applies to ISO 8601 with no offset. `arrival` settles an hour that repeats."""
    if type(given) is int or type(given) is float:
        return epoch_seconds(float(given))
    if isinstance(given, str):
        if (count := parse_number(given)) is not None:
            return epoch_seconds(count)
        try:
            moment = datetime.fromisoformat(given.upper())
            return moment.timestamp() if moment.tzinfo else _from_local(moment, timezone, arrival)
        except (ValueError, OverflowError):
            pass
    raise Refusal(
        "bad_time", f"the time {short_repr(given)} is neither ISO 8601 nor an epoch number"
    )


def _from_local(moment: datetime, timezone: str | tzinfo, arrival: float) -> float:
    """When clocks go back, a local time comes twice. It is the second once that has come."""
    moment = moment.replace(tzinfo=ZoneInfo(timezone) if isinstance(timezone, str) else timezone)
    first, second = moment.timestamp(), moment.replace(fold=1).timestamp()
    has_just_come = -DRIFT_SECONDS_MAX <= arrival - second < second - first
    return second if second > first and has_just_come else first
