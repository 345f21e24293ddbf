"""Times as they are published."""

import datetime as dt
from functools import lru_cache

DAY_SECONDS = 86_400.0
#: Time zones differ by multiples of this.
ZONE_SECONDS = 900.0
WEEK_SECONDS = 7 * DAY_SECONDS
# 9999-12-31: a deadline can be put further off than any calendar reaches.
_SECONDS_MAX = 253402214400.0


@lru_cache(maxsize=4096)  # Each message of an incident repeats its members' times.
def iso(time: float) -> str:
    """Epoch seconds as ISO 8601 in UTC, with a fraction only if there is one."""
    moment = dt.datetime.fromtimestamp(min(time, _SECONDS_MAX), dt.UTC)
    return moment.isoformat().replace("+00:00", "Z")
