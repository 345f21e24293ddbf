"""Sorts a period's incidents into the sections of a report."""

import datetime as dt
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from collective_services.focus.export.tables import epoch_of_iso

LISTED_MAX = 30  # in each section
# Chance gives an incident of this nearness twenty times too often for it to page.
NEARNESS_MIN = 0.05
# When more series than this fail together, their connection is at fault, and not each sensor.
SENSORS_TOGETHER_MAX = 3
SPANS_MAX = 200
FAULTS = {"silent": "stopped reporting", "invalid": "sent invalid readings", "stuck": "froze"}
_SEVERITIES = ("critical", "high", "medium", "low")


class Period(NamedTuple):
    since: float
    until: float
    timezone: str

    def local(self, time: float) -> dt.datetime:
        return dt.datetime.fromtimestamp(time, ZoneInfo(self.timezone))


@dataclass
class Finding:
    """An incident, and the one of its series that a plot shows."""

    incident: Mapping[str, Any]  # without its members
    member: Mapping[str, Any]
    opened: float
    paged: float | None
    closed: float | None
    is_open: bool  # at the end of the period
    alike: int = 0  # incidents that it stands for: its storm's others, or its series' earlier ones

    @property
    def series(self) -> tuple[str, str]:
        return _series(self.member)


class Outage(NamedTuple):
    """A time without usable readings of a series or, with no event type, of many of a room."""

    room: str
    event_type: str
    kind: str  # a key of `FAULTS`
    start: float
    end: float
    series: int = 1


@dataclass
class Sensor:
    """The outages of one series, or of one room."""

    room: str
    event_type: str
    series: int = 1
    faults: Counter[str] = field(default_factory=Counter)
    seconds: float = 0.0
    spans: list[tuple[float, float]] = field(default_factory=list)
    is_faulty: bool = False  # at the end of the period


class Findings:
    def __init__(self, period: Period) -> None:
        self.period = period
        self.incidents = 0
        self.by_day: Counter[tuple[dt.date, bool]] = Counter()  # and by whether they paged
        self._pages: dict[str, Finding] = {}  # by alert
        self._near_misses: dict[tuple[str, str], Finding] = {}  # by series, as are the next two
        self._trends: dict[tuple[str, str], Finding] = {}
        self._sensors: dict[tuple[str, str], Sensor] = {}

    def add(self, view: Mapping[str, Any]) -> None:
        """Take an incident that was open at some time in the period. Its lead member is first."""
        if not (members := view["members"]):
            return
        since, until, _ = self.period
        incident = {key: value for key, value in view.items() if key not in ("members", "facts")}
        opened = epoch_of_iso(view["opened"])
        paged, closed = (view[key] and epoch_of_iso(view[key]) for key in ("paged", "closed"))
        paged = paged if paged and paged <= until else None
        is_open = closed is None or closed > until

        def finding(member: Mapping[str, Any]) -> Finding:
            return Finding(incident, member, opened, paged, closed, is_open)

        self.incidents += 1
        if (paged or opened) >= since:
            self.by_day[self.period.local(paged or opened).date(), bool(paged)] += 1
        if paged and (paged >= since or is_open):
            alert = view.get("storm_id") or view["incident_id"]
            _keep(self._pages, alert, finding(members[0]), alert == view["incident_id"])
        elif not paged and view.get("nearness", 0) >= NEARNESS_MIN:
            known = self._near_misses.get(key := _series(members[0]))
            is_nearer = not known or view["nearness"] > known.incident["nearness"]
            _keep(self._near_misses, key, finding(members[0]), is_nearer)
        for member in (each for each in members if _is_trend(each, is_open)):
            known = self._trends.get(key := _series(member))
            new = finding(member)
            _keep(self._trends, key, new, not known or _urgency(new) < _urgency(known))
        self._add_faults(finding(members[0]), [each for each in members if each["kind"] in FAULTS])

    def pages(self) -> list[Finding]:
        """Those still open first, then by severity. Any that was judged to be noise comes last."""

        def order(each: Finding) -> tuple[bool, bool, int, float]:
            severity = _SEVERITIES.index(each.incident["severity"])
            return each.incident.get("verdict") == "noise", not each.is_open, severity, each.opened

        return sorted(self._pages.values(), key=order)

    def near_misses(self) -> list[Finding]:
        return sorted(self._near_misses.values(), key=lambda each: -each.incident["nearness"])

    def trends(self) -> list[Finding]:
        return sorted(self._trends.values(), key=_urgency)

    def sensors(self) -> list[Sensor]:
        """Those still at fault first, then by how often and how long."""
        return sorted(
            self._sensors.values(),
            key=lambda each: (not each.is_faulty, -each.faults.total(), -each.seconds),
        )

    def add_outage(self, outage: Outage) -> None:
        """One that meets an outage of its series, or lies mostly in one of its room, is no news."""
        since, until, _ = self.period
        start, end = max(outage.start, since), min(outage.end, until)
        if start > end:
            return
        segments = outage.room.split("/")
        rooms = ["/".join(segments[:depth]) for depth in range(len(segments) + 1)]
        keys = [(outage.room, outage.event_type), *((room, "") for room in rooms)]
        for key in self._sensors.keys() & keys:
            # A silence is noticed only after a wait, so its incident may cover little of it.
            needed = 0 if key == keys[0] else (end - start) / 2
            if any(min(end, b) - max(start, a) >= needed for a, b in self._sensors[key].spans):
                return
        sensor = self._sensors.setdefault(keys[0], Sensor(*keys[0]))
        sensor.series = max(sensor.series, outage.series)
        sensor.faults[outage.kind] += 1
        sensor.seconds += end - start
        sensor.is_faulty |= end == until
        if len(sensor.spans) < SPANS_MAX:
            sensor.spans.append((start, end))

    def _add_faults(self, finding: Finding, members: list[Mapping[str, Any]]) -> None:
        closed, incident = finding.closed or self.period.until, finding.incident
        if len(members) > SENSORS_TOGETHER_MAX:
            kind, count = members[0]["kind"], incident["member_count"]
            self.add_outage(Outage(incident["room"], "", kind, finding.opened, closed, count))
            return
        for member in members:
            start, last = (epoch_of_iso(member[key]) for key in ("first_ts", "last_ts"))
            end = closed if member["state"] in ("departed", "shifted") else last
            self.add_outage(Outage(*_series(member), member["kind"], start, end))


def _series(member: Mapping[str, Any]) -> tuple[str, str]:
    return member["room"], member["event_type"]


def _is_trend(member: Mapping[str, Any], is_open: bool) -> bool:
    """A drift that had recovered by the end of the period is none."""
    has_shifted = member["state"] == "shifted" and member["kind"] not in FAULTS
    return has_shifted or (is_open and member["kind"] in ("projected", "drift"))


def _urgency(each: Finding) -> tuple[bool, bool, float]:
    return each.member["kind"] != "projected", not each.is_open, -each.opened


def _keep(section: dict[Any, Finding], key: Any, new: Finding, is_better: bool) -> None:
    """One finding stands for all of its key."""
    if known := section.get(key):
        new.alike = known.alike = known.alike + 1
    if is_better or not known:
        section[key] = new
