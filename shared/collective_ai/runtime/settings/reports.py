"""`[[reports]]`: which receiver gets the report of which subtree, and when."""

import datetime as dt
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field

from collective_ai.runtime.settings.deployment import Section
from collective_ai.runtime.settings.rooms import Timezone

Day = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]


class ReportSettings(Section):
    receiver: str
    """The `name` of one of the `[[receivers]]`."""
    room: Annotated[str, AfterValidator(lambda room: room.strip("/"))] = ""
    every: Day | Literal["day"] = "monday"
    at: str = Field("07:00", pattern=r"^([01]\d|2[0-3]):[0-5]\d$")
    timezone: Timezone | None = None
    """By default the room's."""

    @property
    def key(self) -> str:
        """Names it in focus' state."""
        return f"{self.receiver}|{self.room}|{self.every}|{self.at}"

    def latest_period(self, now: float, timezone: str) -> tuple[float, float]:
        """The day or week that ended when the report was last due, by the local clock."""
        zone, days = ZoneInfo(timezone), 1 if self.every == "day" else 7
        day = dt.datetime.fromtimestamp(now, zone).date()
        if self.every != "day":
            day -= dt.timedelta((day.weekday() - get_args(Day).index(self.every)) % 7)
        due = dt.datetime.combine(day, dt.time.fromisoformat(self.at), zone)
        if due.timestamp() > now:
            due -= dt.timedelta(days)
        return (due - dt.timedelta(days)).timestamp(), due.timestamp()
