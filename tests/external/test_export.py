"""Exports and reports of a whole system, through the command, the client and a standby."""

import asyncio
import csv
import datetime as dt
import io
import time

import httpx
import pytest
from python_calamine import CalamineWorkbook

import collective_ai
from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_ai.runtime.names import series_name
from collective_ai.runtime.nats.results_log import results_entry
from collective_ai.runtime.settings import Settings
from collective_services.tools.replay.files.reader import FileReader
from collective_services.tools.replay.options import FileOptions
from tests.harness.focus.services import Mailbox
from tests.harness.system import Replica, System, wait_for

START = time.time() // 60 * 60 - 86_400
CONFIG = """
[focus]
closed_incidents_max = 0
[rooms."plant.pump.heat"]
name = "<b>Bearing</b>"
unit = "°C"
scale = 0.1
upper_limit = 900
[[receivers]]
name = "mail"
url = "{url}"
priority = []
[[reports]]
receiver = "mail"
room = "plant"
"""
SENT = [
    (event_type, START + 60 * n, value)
    for n in range(300)
    for event_type, value in {
        "heat": 950.5 if n == 200 else 600 + n * 7 % 11 / 3,
        "meter_total": 10.0 * n,
        "state": "running" if n % 100 else "idle",
    }.items()
]


@pytest.fixture(scope="module")
def mailbox():
    with Mailbox() as mailbox:
        yield mailbox


@pytest.fixture(scope="module")
def site(tmp_path_factory, mailbox):
    config = CONFIG.format(url=mailbox.apprise_url)
    with System(tmp_path_factory.mktemp("export"), "--no-refit", config=config) as site:
        rows = [{"event_type": name, "ts": ts, "value": value} for name, ts, value in SENT]
        site.publish([("readings.plant.pump", rows), ("readings.office", rows[:3])])
        yield site


def test_a_standby_streams_what_was_published_a_moment_ago(site, tmp_path):
    with Replica("focus", site.nats_url, tmp_path, config=site.config) as standby:
        url = f"{standby.url}/api/v1/export?room=plant&display=true"
        reply = wait_for(lambda: httpx.get(url, timeout=60).raise_for_status())
    rows = list(csv.DictReader(io.StringIO(reply.text)))
    found = [
        (e["event_type"], dt.datetime.fromisoformat(e["ts"]).timestamp(), e["value"]) for e in rows
    ]
    assert sorted(found) == sorted((name, ts, str(value)) for name, ts, value in SENT)
    assert reply.headers["collective-notes"] == "[]"
    [spike] = [row for row in rows if row["value"] == "950.5"]
    assert [spike[f"display_{key}"] for key in ("value", "unit")] == ["95.05", "°C"]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_an_export_is_read_by_replay_as_it_was_published(site, tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    assert site.collective("export", path, "--room", "plant").returncode == 0
    with FileReader(Settings(), FileOptions()) as files:
        frame = Frame.concat(list(files.read(path, "out").frames))
    found = [
        (frame.name(n), frame.ts[n], frame.literal(n) if kind == RowKind.STATE else frame.value[n])
        for n, kind in enumerate(frame.row_kind)
    ]
    assert sorted(found) == sorted((series_name("out/plant/pump", e), ts, v) for e, ts, v in SENT)


def test_the_client_gets_a_workbook_with_incidents_that_focus_has_forgotten(site, tmp_path):
    async def export():
        async with collective_ai.connect(site.nats_url) as client:
            what, since = ("forecasts", "gaps", "incidents"), START + 60 * 190
            return await client.export(path, "plant", what, since=since, url=site.url)

    path = tmp_path / "out.xlsx"
    assert asyncio.run(export()) == []
    book = CalamineWorkbook.from_path(path)
    forecasts, gaps, incidents = (
        book.get_sheet_by_index(n, load_merged_cells=False).to_python() for n in range(3)
    )
    assert len(forecasts) == 1 + 2 * 110
    assert [row[5] for row in gaps if row[3] == "limit"] == [950.5]
    assert any("95.05 °C" in row[4] and row[5] == "closed" for row in incidents)


def test_a_refused_export_leaves_no_file(site, tmp_path):
    refused = site.collective("export", tmp_path / "out.csv", "--room", "plnat")
    assert (refused.returncode, list(tmp_path.iterdir())) == (1, [])
    assert "no series in or below the room 'plnat'" in refused.stderr


def test_a_due_report_is_mailed_once(site, mailbox):
    sent = {"type": "report_sent", "report": "mail|plant|monday|07:00", "due": 0}
    site.publish([("collective.results.test", results_entry([sent]))])
    [mail] = wait_for(lambda: mailbox.mails)
    [page] = mail.iter_attachments()
    assert mail["Subject"].startswith("[Report] plant: ")
    assert "What nearly paged" in page.get_content()
    assert site.collective("report", "--send", "mail", "--room", "plant").returncode == 0
    _, mail = mailbox.mails
    page = next(mail.iter_attachments()).get_content()
    assert "&lt;b&gt;Bearing" in page
    assert "<b>Bearing" not in page
    assert 'class="line"' in page
