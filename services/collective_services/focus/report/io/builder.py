"""Reads what a report needs from a running system."""

from collections.abc import Mapping
from typing import Any

from collective_ai.runtime.names import series_name
from collective_ai.runtime.protocol.export import Selection
from collective_ai.runtime.settings.display import display_of
from collective_ai.runtime.shards.runtime import Runtime
from collective_services.focus.core import Focus
from collective_services.focus.export.io.sources import Sources
from collective_services.focus.report.findings import Finding, Findings, Period
from collective_services.focus.report.page import Plotted, Report
from collective_services.focus.report.plot import plot_of

PLOTS_MAX = {"pages": 10, "near_misses": 3, "trends": 6}
PLOT_POINTS = 700
# A plot shows so many times an incident's length before it, and at least this long.
LEAD_IN_FACTOR, LEAD_IN_SECONDS_MIN = 3, 6 * 3600.0


async def build_report(runtime: Runtime, core: Focus, room: str, period: Period) -> Report:
    sources = Sources(runtime, core, Selection(room=room, since=period.since, until=period.until))
    shortfalls = await sources.shortfalls(["incidents", "forecasts"])
    # A plot is thinned anyway, and an incident outlasts its series.
    for cause in ("thinned", "evicted"):
        shortfalls.times.pop(cause, None)
    findings = Findings(period)
    async for incident in sources.incidents():
        findings.add(incident)
    sections = {
        "pages": findings.pages(),
        "near_misses": findings.near_misses(),
        "trends": findings.trends(),
    }
    plotted: dict[str, list[Plotted]] = {section: [] for section in sections}
    for section, found in sections.items():
        for each in found[: PLOTS_MAX[section]]:
            window = period if section == "trends" else _around(each, period)
            plotted[section].append((each, await _plot(runtime, core, each, window)))
    return Report(core.settings, room, findings, sources.series, shortfalls.notes, plotted)


def _around(finding: Finding, period: Period) -> Period:
    end = min(finding.closed or period.until, period.until)
    lead_in = max(LEAD_IN_FACTOR * (end - finding.opened), LEAD_IN_SECONDS_MIN)
    lead_in = min(lead_in, (period.until - period.since) / 2)
    return Period(finding.opened - lead_in, min(end + lead_in / 3, period.until), period.timezone)


async def _plot(
    runtime: Runtime, core: Focus, finding: Finding, window: Period
) -> Mapping[str, Any] | None:
    series = finding.member["room"], finding.member["event_type"]
    request = {"name": series_name(*series), **window._asdict(), "points": PLOT_POINTS}
    try:
        history = await runtime.call_owner("learner", "history", request)
    except LookupError:  # It was evicted.
        return None
    shown, rules = display_of(core.settings.rooms, *series), core.settings.rooms_for(*series)
    limits = [each for each in (rules.lower_limit, rules.upper_limit) if each is not None]
    plot = plot_of(history, finding, window, limits, shown.scale)
    unit = ", ".join(
        filter(None, (shown.unit or history["unit"], history["is_rate"] * "per second"))
    )
    return plot and plot | {"caption": f"{shown.name} ({unit})" if unit else shown.name}
