import datetime as dt
from types import SimpleNamespace

import numpy as np
import pytest

from collective_ai.runtime.protocol.export import READING_ROW
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.reports import ReportSettings
from collective_ai.runtime.times import iso
from collective_services.focus.core import Focus
from collective_services.focus.notify.io.sender import DeliveryFailed
from collective_services.focus.notify.io.senders import open_senders
from collective_services.focus.report import plot
from collective_services.focus.report.dropouts import Dropouts
from collective_services.focus.report.findings import LISTED_MAX, Findings, Period
from collective_services.focus.report.io import scheduler
from collective_services.focus.report.outlook import outlook_of
from collective_services.focus.report.page import Report

DAY, START = 86_400, 1_772_409_600  # a Monday
WEEK = Period(START, START + 7 * DAY, "UTC")


def incident(name, kind="deviation", day=1, hours=1, paged=False, series=1, **more):
    opened, closed = START + day * DAY, hours and START + day * DAY + 3600 * hours
    member = {"room": "hall", "kind": kind, "state": "recovered" if closed else "departed"}
    member |= {"first_ts": iso(opened), "last_ts": iso(closed or opened)}
    return {
        "incident_id": f"{name}{day}",
        "room": "hall",
        "opened": iso(opened),
        "paged": iso(opened) if paged else None,
        "closed": closed and iso(closed),
        "members": [member | {"event_type": name + "+" * n} for n in range(series)],
        "member_count": series,
        **dict.fromkeys(("headline", "story"), name),
        **dict.fromkeys(("silenced", "acknowledged", "outcome"), None),
        "severity": "high",
        "nearness": float(paged),
    } | more


def findings_of(*incidents):
    findings = Findings(WEEK)
    for each in incidents:
        findings.add(each)
    return findings


def test_incidents_are_sorted_into_sections():
    found = findings_of(
        incident("closed", paged=True),
        incident("old", day=-9, hours=None, paged=True),
        *(incident(name, day=2, paged=True, storm_id="storm2") for name in ("other", "storm")),
        *(incident("near", day=day, nearness=day / 10) for day in (1, 3, 2)),
        incident("far", nearness=0.01),
        incident("creep", "drift", hours=None),
        incident("over", "drift"),
        incident("filter", "projected", hours=None),
        *(incident("loose", "silent", day=day) for day in (1, 2)),
        incident("gateway", "silent", day=6, hours=None, series=40),
    )

    def names(section):
        return [(each.incident["incident_id"], each.alike) for each in section]

    assert names(found.pages()) == [("old-9", 0), ("closed1", 0), ("storm2", 1)]
    assert names(found.near_misses()) == [("near3", 2)]
    assert names(found.trends()) == [("filter1", 0), ("creep1", 0)]
    sensors = [(e.event_type, e.series, e.faults.total(), e.seconds) for e in found.sensors()]
    assert sensors == [("", 40, 1, DAY), ("loose", 1, 2, 7200)]


def test_dropouts_are_found_in_steady_series_and_counted_once():
    minutes = np.arange(1000.0)

    def without(start, end):
        return minutes[(minutes <= start) | (minutes >= end)]

    series = {
        ("hall", "loose"): without(0, 60),  # This one has an incident too.
        ("hall", "dead"): minutes[:700],
        ("hall", "retired"): minutes[:800],
        ("hall", "sound"): minutes,
        ("hall", "random"): np.sort(np.random.default_rng(0).uniform(0, 999, 500)),
        ("press", "idle"): without(100, 200),
        **{(f"hall/line/m{n}", "torque"): without(300, 330) for n in range(4)},
    }
    rows = [(n, START + 60 * t, 0, 0, 0) for n, own in enumerate(series.values()) for t in own]
    dropouts = Dropouts(Settings(rooms={"press": {"silent_after_seconds": "never"}}))
    dropouts.add({"series": list(series), "ended": [2]}, np.array(rows, READING_ROW))
    found = findings_of(incident("loose", "silent", day=0))
    for outage in dropouts.outages(WEEK.until):
        found.add_outage(outage)
    assert [(e.room, e.event_type, e.faults.total(), e.is_faulty) for e in found.sensors()] == [
        ("hall", "dead", 1, True),
        ("hall", "loose", 1, False),
        ("hall/line", "", 1, False),
    ]


def test_the_outlook_dates_only_a_limit_that_lies_ahead():
    days = np.linspace(0, 7, 200)
    history = {"ts": (START + DAY * days).tolist(), "actual": (10 * days).tolist()}
    assert outlook_of(history, WEEK, [-5, 95], 0.1, "bar").endswith("9.5 bar on Wed 11 Mar.")
    assert "reaches" not in outlook_of(history, WEEK, [-5, 50], 0.1, "bar")


def test_a_page_says_what_it_left_out_and_users_text_stays_text():
    found = findings_of(*(incident(f"<script>{n}", paged=True) for n in range(LISTED_MAX + 12)))
    plotted = {"pages": [(found.pages()[0], None)], "near_misses": [], "trends": []}
    report = Report(Settings(), "<i>\nBcc: x", found, 5, ["some is lost"], plotted)
    page = report.html()
    assert "12 more are left out" in page
    assert "Some is lost." in page
    assert "<script" not in page
    assert "<i>" not in page
    assert report.message("").title.startswith("[Report] <i> Bcc: x: 42 pages")


def test_a_week_goes_by_the_local_clock():
    now = dt.datetime.fromisoformat("2026-03-30T07:00+02:00").timestamp()
    weekly = ReportSettings(receiver="mail")
    assert weekly.latest_period(now, "Europe/Berlin") == (now - 7 * DAY + 3600, now)
    assert weekly.latest_period(now - 1, "Europe/Berlin")[1] == now - 7 * DAY + 3600


def settings_with(url):
    receivers, reports = [{"name": "mail", "url": url}], [{"receiver": "mail"}]
    return Settings.model_validate({"receivers": receivers, "reports": reports})


def test_a_pager_gets_no_report():
    with pytest.raises(ValueError, match="is a pager"):
        open_senders(settings_with("pagerduty://key@key"))


async def test_a_report_is_sent_once_across_restarts_and_a_failure_shows(monkeypatch):
    settings, sent, failures = settings_with("json://localhost"), [], [DeliveryFailed("status 500")]
    state = None

    async def send_report(runtime, core, receiver, room, period):
        if failures:
            raise failures.pop()
        sent.append(period.since)

    async def restart_on(day):
        nonlocal state
        core = Focus(settings, state)

        async def record(event):
            core.step([event])

        reports = scheduler.ReportScheduler(SimpleNamespace(settings=settings), core, record)
        await reports.send_if_due(settings.reports[0], START + day * DAY)
        state = core.save()
        return reports.warnings()

    monkeypatch.setattr(scheduler, "send_report", send_report)
    assert await restart_on(1) == await restart_on(7) == sent == []
    assert await restart_on(7.5) == [
        "cannot send the report of 2026-03-09T07:00:00Z to mail (status 500)"
    ]
    for day in (7.6, 7.7, 13, 30):
        assert not await restart_on(day)
    assert sent == [START + 7 * 3600, START + 21 * DAY + 7 * 3600]


def test_the_plot_of_a_young_series_begins_with_its_first_reading():
    week, times = Period(0.0, 7 * 86_400.0, "UTC"), [604_000.0, 604_400.0, 604_800.0]
    columns = dict.fromkeys(("actual", "lower", "upper"), (1.0, 2.0, 3.0))
    finding = SimpleNamespace(opened=times[1], closed=None, paged=None)
    drawn = plot.plot_of({"ts": times, "first_ts": times[0], **columns}, finding, week, [], 1.0)
    assert drawn["line"].startswith(f"M{plot.LEFT},")
