"""Reads what a report needs from a running system."""

import asyncio
from collections.abc import Mapping
from typing import Any

from collective_ai.runtime.names import series_name
from collective_ai.runtime.protocol.export import Selection
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.display import display_of
from collective_ai.runtime.shards.runtime import Runtime
from collective_services.focus.core import Focus
from collective_services.focus.export.io.sources import Sources
from collective_services.focus.report.dropouts import Dropouts
from collective_services.focus.report.findings import Finding, Findings, Period
from collective_services.focus.report.outlook import outlook_of
from collective_services.focus.report.page import Plotted, Report
from collective_services.focus.report.plot import plot_of

PLOTS_MAX = {"pages": 10, "near_misses": 3, "trends": 6}
PLOT_POINTS = 700
# A plot shows so many times an incident's length before it, and at least this long.
LEAD_IN_FACTOR, LEAD_IN_SECONDS_MIN = 3, 6 * 3600.0
SEARCHED_READINGS_MAX = 30_000_000
_NOT_ALL_SEARCHED = (
    "some series' readings are thinned, or too many, and were not searched for dropouts that "
    "opened no incident"
)


async def build_report(runtime: Runtime, core: Focus, room: str, period: Period) -> Report:
    sources = Sources(runtime, core, Selection(room=room, since=period.since, until=period.until))
    shortfalls = await sources.shortfalls(["incidents", "forecasts"])
    # A plot is thinned anyway, and an incident outlasts its series.
    for cause in ("thinned", "evicted"):
        shortfalls.times.pop(cause, None)
    findings = Findings(period)
    async for incident in sources.incidents():
        findings.add(incident)
    notes = shortfalls.notes + await _add_dropouts(findings, sources, core.settings)
    sections = {
        "pages": findings.pages(),
        "near_misses": findings.near_misses(),
        "trends": findings.trends(),
    }
    drifting = {each.series for each in sections["trends"]}
    plotted: dict[str, list[Plotted]] = {section: [] for section in sections}
    drawn: dict[tuple[str, str], Mapping[str, Any] | None] = {}  # over the whole period
    for section, found in sections.items():
        for each in found[: PLOTS_MAX[section]]:
            if section != "trends" and not (each.is_open and each.series in drifting):
                plot = await _plot(runtime, core, each, _around(each, period))
                plot = plot and {**plot, "outlook": ""}
            elif each.series in drawn:
                plot = (first := drawn[each.series]) and {**first, "is_repeat": True}
            else:
                plot = drawn[each.series] = await _plot(runtime, core, each, period)
            plotted[section].append((each, plot))
    return Report(core.settings, room, findings, sources.series, notes, plotted)


async def _add_dropouts(findings: Findings, sources: Sources, settings: Settings) -> list[str]:
    """Returns a note if some series were not searched."""
    dropouts, readings, is_whole = Dropouts(settings), 0, True
    async for page, rows in sources.pages(forecasts=False):
        readings += len(rows)
        if readings > SEARCHED_READINGS_MAX or dropouts.is_full:
            is_whole = False
            break
        if page["is_whole"]:
            await asyncio.to_thread(dropouts.add, page, rows)
        is_whole &= page["is_whole"]

    def add_outages() -> None:
        for outage in dropouts.outages(findings.period.until):
            findings.add_outage(outage)

    await asyncio.to_thread(add_outages)
    return [] if is_whole else [_NOT_ALL_SEARCHED]


def _around(finding: Finding, period: Period) -> Period:
    end = min(finding.closed or period.until, period.until)
    lead_in = max(LEAD_IN_FACTOR * (end - finding.opened), LEAD_IN_SECONDS_MIN)
    lead_in = min(lead_in, (period.until - period.since) / 2)
    return Period(finding.opened - lead_in, min(end + lead_in / 3, period.until), period.timezone)


async def _plot(
    runtime: Runtime, core: Focus, finding: Finding, window: Period
) -> Mapping[str, Any] | None:
    series = finding.series
    shown, rules = display_of(core.settings.rooms, *series), core.settings.rooms_for(*series)
    request = {"name": series_name(*series), **window._asdict(), "points": PLOT_POINTS}
    request["while_off"] = rules.alarms_while_off
    try:
        history = await runtime.call_owner("learner", "history", request)
    except LookupError:  # It was evicted.
        return None
    limits = [each for each in (rules.lower_limit, rules.upper_limit) if each is not None]
    plot = plot_of(history, finding, window, limits, shown.scale)
    unit = shown.unit or history["unit"] or ""
    unit = f"{unit} per second".strip() if history["is_rate"] else unit
    outlook = outlook_of(history, window, limits, shown.scale, unit)
    return plot and plot | {
        "name": shown.name,
        "unit": unit,
        "outlook": outlook,
        "is_repeat": False,
    }
