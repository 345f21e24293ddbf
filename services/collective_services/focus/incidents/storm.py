"""A storm: incidents that began together in the same way, and share one alert. Plain data."""

from dataclasses import dataclass, field
from typing import Any

from collective_services.focus.incidents.incident import Delivery, Outcome
from collective_services.focus.incidents.wording import counted


@dataclass
class Storm:
    storm_id: str  # the id of its first incident to page, which its alert carries
    pattern: str  # see `tracking.bursts.pattern_of`
    what: str  # what its series did, such as "stopped reporting"
    first_onset: float
    last_onset: float
    alerted_arrival: float
    grace_seconds: float  # how long its last few incidents may lag behind the rest
    changed_arrival: float  # when one of its incidents last closed
    sizes: dict[str, int] = field(default_factory=dict)  # series in each incident, open or closed
    # These two are sets that keep their order.
    open_ids: dict[str, bool] = field(default_factory=dict)
    rooms: dict[str, bool] = field(default_factory=dict)  # of its incidents
    # The alert as first sent. The storm may outlive the incidents from which that was made.
    alert: dict[str, Any] = field(default_factory=dict)
    delivery: dict[str, Delivery] = field(default_factory=dict)  # also on each of its incidents
    closed: float | None = None  # these two are of the latest incident to close
    outcome: Outcome | None = None
    closed_arrival: float | None = None  # when its alert was resolved

    @property
    def is_firing(self) -> bool:
        return self.closed_arrival is None

    @property
    def member_count(self) -> int:
        return sum(self.sizes.values())

    @property
    def headline(self) -> str:
        # An incident's room is above those of its series, so "1 room" would understate it.
        rooms = counted(len(self.rooms), "room") if len(self.rooms) > 1 else "".join(self.rooms)
        where = f" in {rooms}" if rooms else ""
        return f"{self.member_count:,} series{where} {self.what} at about the same time"
