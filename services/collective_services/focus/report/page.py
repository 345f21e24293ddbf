"""A report as a page, and as a few lines for the message that carries it."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import jinja2

from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.display import display_of
from collective_services.focus.incidents.wording import counted, span
from collective_services.focus.notify.text import TextMessage, incident_url, one_line
from collective_services.focus.report.findings import FAULTS, LISTED_MAX, Finding, Findings
from collective_services.focus.report.plot import Axis, time_ticks

DAYS_DRAWN_MAX = 35
PAGES_IN_MESSAGE_MAX = 5

Plotted: TypeAlias = tuple[Finding, Mapping[str, Any] | None]


@dataclass(frozen=True)
class Report:
    settings: Settings
    room: str
    findings: Findings
    series: int
    notes: Sequence[str]
    plotted: Mapping[str, Sequence[Plotted]]  # by section, its first few findings

    @property
    def title(self) -> str:
        return self.room_name(self.room) or "All rooms"

    @property
    def dates(self) -> str:
        since, until, timezone = period = self.findings.period
        first, last = period.local(since), period.local(until)
        return f"{_moment(first)} to {_moment(last, f' {last.year}')}, {timezone}"

    @property
    def counts(self) -> dict[str, tuple[int, str]]:
        """By section, the number of its findings, and what they are."""
        found = self.findings
        sections = {
            "pages": (len(found.pages()), "page", "pages"),
            "near_misses": (len(found.near_misses()), "near miss", "near misses"),
            "trends": (len(found.trends()), "series drifting", "series drifting"),
            "sensors": (len(found.sensors()), "unreliable sensor", "unreliable sensors"),
        }
        return {key: (n, one if n == 1 else many) for key, (n, one, many) in sections.items()}

    def room_name(self, room: str) -> str:
        return display_of(self.settings.rooms, room).room_name

    def series_name(self, room: str, event_type: str) -> str:
        """As seen from the report's own room."""
        shown = display_of(self.settings.rooms, room, event_type)
        place = f"{shown.room_name}/".removeprefix(f"{self.room_name(self.room)}/").rstrip("/")
        return ": ".join(filter(None, (place, shown.name))) or self.title

    def html(self) -> str:
        period, url = self.findings.period, self.settings.focus.dashboard_url
        return _template().render(
            report=self,
            findings=self.findings,
            days=self._days(),
            strip=Axis(period.since, period.until, 0, 200),
            ticks=time_ticks(period),
            listed_max=LISTED_MAX,
            faults=FAULTS,
            link=lambda incident_id: url and incident_url(str(url), incident_id),
            moment=lambda time: _moment(period.local(time)),
            span=span,
            counted=counted,
        )

    def message(self, report_url: str) -> TextMessage:
        counts = ", ".join(f"{count:,} {what}" for count, what in self.counts.values())
        pages = self.findings.pages()
        lines = [f"{self.dates}: {counts}."]
        for each in pages[:PAGES_IN_MESSAGE_MAX]:
            state, where = "Still open" if each.is_open else "Closed", each.incident["room"]
            lines.append(f"{state}: {self.room_name(where)}: {each.incident['headline']}")
        if len(pages) > PAGES_IN_MESSAGE_MAX:
            lines.append(f"The report has {len(pages) - PAGES_IN_MESSAGE_MAX:,} more.")
        lines += [f"Not whole: {note}." for note in self.notes]
        title = one_line(f"[Report] {self.title}: {counts}")
        return TextMessage(title, [one_line(line) for line in lines], {"Report": report_url}, False)

    def _days(self) -> list[tuple[dt.date, int, int]]:
        """Each day, with its incidents that paged and its others. None for a long period."""
        period, by_day = self.findings.period, self.findings.by_day
        first, last = period.local(period.since).date(), period.local(period.until).date()
        count = (last - first).days + 1
        days = [first + dt.timedelta(n) for n in range(count if 2 < count <= DAYS_DRAWN_MAX else 0)]
        return [(day, by_day[day, True], by_day[day, False]) for day in days]


def _moment(moment: dt.datetime, year: str = "") -> str:
    # A period's last instant is shown as the time at which it ends.
    moment += dt.timedelta(milliseconds=1)
    return f"{moment:%a} {moment.day} {moment:%b}{year} {moment:%H:%M}"


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("collective_services.focus.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html")
