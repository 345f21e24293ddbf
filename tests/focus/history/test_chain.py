"""The chain, as focus' core writes it. The tests in web/ read it from a real stream."""

import hashlib
import json
import random

import pytest

from collective_ai.runtime.names import split_name
from collective_services.focus.history import ledger
from collective_services.focus.history.queries import HistoryCorrupt, HistoryExpired, HistoryReader
from collective_services.focus.history.records import seal, unseal
from collective_services.focus.history.verifier import Verifier
from tests.harness.focus.entries import START, FocusDriver, coalition, gap, news, progress, undo
from tests.harness.simulations.pump import Pump

SERIES = [f"{site}/{unit}/{kind}" for site in "pq" for unit in "rst" for kind in "wxyz"]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(ledger, "SEGMENT_CHANGES_MIN", 16)
    monkeypatch.setattr(ledger, "SERIES_PER_RECORD", 3)


def busy_driver(steps=300, **settings):
    """Site q's readings are an hour old, so the log is not in the order of time."""
    chance, driver = random.Random(1), FocusDriver(**settings)
    for step in range(steps):
        now, series = START + 20 * step, chance.choice(SERIES)
        at = now - 3600 * (series[0] == "q" and step > steps // 2)
        driver.feed(gap(series, at) if chance.random() < 0.3 else news("recovered", series, at))
        if step % 7 == 0:
            driver.feed(progress(now))
        if step % 50 == 0:
            driver.restart()
    return driver


def messages_of(driver):
    return [each for each in driver.publications if each.stream == "GROUPINGS"]


def lines_of(driver):
    return [line for each in messages_of(driver) for line in each.payload.splitlines()]


def verify(driver, lines):
    verifier = Verifier(driver.focus.ledger)
    verifier.take(b"\n".join(lines))
    return verifier.verification()


def reader_of(driver, segments_read=None):
    history = driver.focus.ledger

    async def read(segment):
        if segments_read is not None:
            segments_read.append(segment.first)
        for each in messages_of(driver):
            if each.subject.endswith(f".{segment.first}"):
                yield each.payload
        if segment is history.segments[-1]:
            yield bytes(history.unpublished)

    return HistoryReader(history.segments, history.number, history.groups, read)


def spans_in(driver):
    """(group, series, since, until), worked out from the records with none of focus' code."""
    ended, live = [], {}
    for record in map(json.loads, lines_of(driver) + driver.focus.ledger.unpublished.splitlines()):
        if record["change"] == "dissolve":
            ended += [(*each, record["time"]) for each in live.pop(record["group_id"])]
        for series in record.get("series", ()):
            span = (record["group_id"], tuple(series), record["time"])
            live.setdefault(record["group_id"], []).append(span)
    return ended + [(*each, float("inf")) for group in live.values() for each in group]


def test_replaying_the_chain_gives_the_open_incidents():
    driver = busy_driver()
    incident_id = next(iter(driver.focus.store.open))
    which = [each["incident_id"] for each in driver.incidents].index(incident_id)
    driver.feed(undo(driver.act("dismiss", which=which)))
    live = {
        (key, split_name(n)) for key, each in driver.focus.store.open.items() for n in each.members
    }
    assert len(live) > 3
    assert {span[:2] for span in spans_in(driver) if span[3] == float("inf")} == live
    assert verify(driver, lines_of(driver))["intact"]


def test_the_chain_follows_what_the_real_cores_group():
    pump = Pump()
    pump.run(10, flow_off=-2.0)
    pump.restart()
    history = pump.loop.focus.ledger
    assert [(each.kind, each.event_type) for each in history.groups] == [
        *(("coalition", member) for member in pump.steps[-1][1]),
        ("incident", "flow"),
    ]
    verifier = Verifier(history)
    verifier.take(b"\n".join(lines_of(pump)))
    assert verifier.verification()["intact"]


def test_anyone_can_check_a_hash():
    first, second = lines_of(busy_driver(30))[:2]
    assert hashlib.sha256(first[75:]).hexdigest() == json.loads(second)["previous"]


async def test_any_time_gives_the_groups_of_that_time():
    driver = busy_driver()
    spans = spans_in(driver)
    assert len(driver.focus.ledger.segments) > 3
    for time in range(int(START) - 700, int(START) + 6200, 100):
        found = {(each.group_id, each[2:4]) for each in await reader_of(driver).at(time)}
        assert found == {span[:2] for span in spans if span[2] <= time < span[3]}


async def test_a_series_has_all_its_memberships():
    driver = busy_driver()
    for series in {span[1] for span in spans_in(driver)}:
        found = await reader_of(driver).spans_of(series, 100)
        wanted = [(span[0], span[2]) for span in spans_in(driver) if span[1] == series]
        assert sorted((each.group_id, each.since) for each, _, _ in found) == sorted(wanted)


async def test_queries_read_only_the_segments_that_matter():
    driver, read = FocusDriver(), []
    for number in range(200):
        series, at = f"site{number}/pump/flow", START + 100 * number
        driver.feed(gap(series, at), news("recovered", series, at + 50))
    [member] = await reader_of(driver, read).at(START + 10_010)
    assert (member.room, len(read)) == ("site100/pump", 1)
    [span] = await reader_of(driver, read).spans_of(("site7/pump", "flow"), 10)
    assert span.until == START + 750
    assert len(read) < 5 < len(driver.focus.ledger.segments)


async def test_coalitions_form_merge_shrink_and_dissolve():
    driver = FocusDriver()
    driver.feed(
        coalition("form", "one", "ab", START),
        coalition("form", "two", "cd", START),
        coalition("merge", "one", "cd", START + 10, absorbed=["two"]),
        coalition("leave", "one", "a", START + 20),
        coalition("dissolve", "one", "bcd", START + 30),
    )
    reader = reader_of(driver)
    seen = [
        [m.group_id + m.event_type for m in await reader.at(START + t)] for t in (5, 15, 25, 35)
    ]
    assert [" ".join(each) for each in seen] == [
        "onea oneb twoc twod",
        "onea oneb onec oned",
        "oneb onec oned",
        "",
    ]
    spans = await reader.spans_of(("plant/pump", "c"), 10)
    assert [each.end_cause for each in spans] == ["Time to dissolve.", "Time to merge."]


def test_every_altered_or_missing_record_is_named():
    driver, chance = busy_driver(120), random.Random(2)
    driver.feed(progress(START + 9000))
    lines = lines_of(driver)
    for index, line in enumerate(lines):
        place = chance.randrange(len(line))
        flipped = line[:place] + bytes([line[place] ^ 1]) + line[place + 1 :]
        link, entry = unseal(line)
        fields = {key: entry[key] for key in list(entry)[3:]} | {"cause": "Another."}
        rehashed = seal(fields, link["number"], link["previous"])[1]
        for instead in ([flipped], [rehashed], []):
            verification = verify(driver, lines[:index] + instead + lines[index + 1 :])
            assert (verification["intact"], verification["fault"]["record"]) == (False, index + 1)


async def test_a_query_is_not_answered_from_damaged_records():
    driver = busy_driver()
    driver.publications.remove(messages_of(driver)[1])
    with pytest.raises(HistoryCorrupt):
        await reader_of(driver).at(START)


async def test_an_altered_record_cannot_hide_a_membership():
    driver = FocusDriver()
    driver.feed(gap("a/b/c"), news("recovered", "a/b/c", START + 5), progress(START + 5))
    [message] = messages_of(driver)
    altered = message._replace(payload=message.payload.replace(b'"a/b"', b'"a/x"'))
    driver.publications[driver.publications.index(message)] = altered
    with pytest.raises(HistoryCorrupt):
        await reader_of(driver).spans_of(("a/b", "c"), 10)


async def test_the_chain_goes_on_when_the_stream_has_dropped_its_oldest():
    driver = busy_driver(storage={"public_bytes": 15_000})
    oldest = driver.focus.ledger.segments[0].first
    assert oldest > 5
    verification = verify(driver, lines_of(driver)[oldest - 4 :])
    assert (verification["intact"], verification["first"]) == (True, oldest - 3)
    with pytest.raises(HistoryExpired):
        await reader_of(driver).at(START - 3600)
