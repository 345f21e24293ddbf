"""The chain, as focus' core writes it. test_live.py reads it from a real stream."""

import hashlib
import json
import random

import pytest

from collective_ai.runtime.names import split_name
from collective_services.focus.history import ledger
from collective_services.focus.history.records import seal, unseal
from collective_services.focus.history.travel import Damaged, Forgotten, Past
from collective_services.focus.history.verifier import Verifier
from tests.focus.council.entries import coalition
from tests.harness.focus.entries import START, Desk, gap, news, progress, undo
from tests.harness.simulations.pump import Pump

SERIES = [f"{site}/{unit}/{kind}" for site in "pq" for unit in "rst" for kind in "wxyz"]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(ledger, "SEGMENT_CHANGES_MIN", 16)
    monkeypatch.setattr(ledger, "SERIES_PER_RECORD", 3)


def busy_desk(steps=300, **settings):
    """Site q's readings are an hour old, so the log is not in the order of time."""
    chance, desk = random.Random(1), Desk(**settings)
    for step in range(steps):
        now, series = START + 20 * step, chance.choice(SERIES)
        at = now - 3600 * (series[0] == "q" and step > steps // 2)
        desk.tell(gap(series, at) if chance.random() < 0.3 else news("recovered", series, at))
        if step % 7 == 0:
            desk.tell(progress(now))
        if step % 50 == 0:
            desk.restart()
    return desk


def messages_of(desk):
    return [each for each in desk.publications if each.stream == "GROUPINGS"]


def lines_of(desk):
    return [line for each in messages_of(desk) for line in each.payload.splitlines()]


def verdict_on(desk, lines):
    verifier = Verifier(desk.focus.ledger)
    verifier.take(b"\n".join(lines))
    return verifier.verdict()


def past_of(desk, segments_read=None):
    kept = desk.focus.ledger

    async def read(segment):
        if segments_read is not None:
            segments_read.append(segment.first)
        for each in messages_of(desk):
            if each.subject.endswith(f".{segment.first}"):
                yield each.payload
        if segment is kept.segments[-1]:
            yield bytes(kept.unpublished)

    return Past(kept.segments, kept.number, kept.groups, read)


def stays_in(desk):
    """(group, series, since, until), worked out from the records with none of focus' code."""
    ended, live = [], {}
    for record in map(json.loads, lines_of(desk) + desk.focus.ledger.unpublished.splitlines()):
        if record["change"] == "dissolve":
            ended += [(*each, record["time"]) for each in live.pop(record["group_id"])]
        for series in record.get("series", ()):
            stay = (record["group_id"], tuple(series), record["time"])
            live.setdefault(record["group_id"], []).append(stay)
    return ended + [(*each, float("inf")) for group in live.values() for each in group]


def test_replaying_the_chain_gives_the_open_incidents():
    desk = busy_desk()
    incident_id = next(iter(desk.focus.book.open))
    which = [each["incident_id"] for each in desk.incidents].index(incident_id)
    desk.tell(undo(desk.act("dismiss", which=which)))
    live = {
        (key, split_name(n)) for key, each in desk.focus.book.open.items() for n in each.members
    }
    assert len(live) > 3
    assert {stay[:2] for stay in stays_in(desk) if stay[3] == float("inf")} == live
    assert verdict_on(desk, lines_of(desk))["intact"]


def test_the_chain_follows_what_the_real_cores_group():
    pump = Pump()
    pump.run(10, flow_off=-2.0)
    pump.restart()
    kept = pump.loop.focus.ledger
    assert [(each.kind, each.event_type) for each in kept.groups] == [
        *(("coalition", member) for member in pump.steps[-1][1]),
        ("incident", "flow"),
    ]
    verifier = Verifier(kept)
    verifier.take(b"\n".join(lines_of(pump)))
    assert verifier.verdict()["intact"]


def test_anyone_can_check_a_hash():
    first, second = lines_of(busy_desk(30))[:2]
    assert hashlib.sha256(first[75:]).hexdigest() == json.loads(second)["previous"]


async def test_any_time_gives_the_groups_of_that_time():
    desk = busy_desk()
    stays = stays_in(desk)
    assert len(desk.focus.ledger.segments) > 3
    for time in range(int(START) - 700, int(START) + 6200, 100):
        found = {(each.group_id, each[2:4]) for each in await past_of(desk).at(time)}
        assert found == {stay[:2] for stay in stays if stay[2] <= time < stay[3]}


async def test_a_series_has_all_its_memberships():
    desk = busy_desk()
    for series in {stay[1] for stay in stays_in(desk)}:
        found = await past_of(desk).stays_of(series, 100)
        wanted = [(stay[0], stay[2]) for stay in stays_in(desk) if stay[1] == series]
        assert sorted((each.group_id, each.since) for each, _, _ in found) == sorted(wanted)


async def test_questions_read_only_the_segments_that_matter():
    desk, read = Desk(), []
    for number in range(200):
        series, at = f"site{number}/pump/flow", START + 100 * number
        desk.tell(gap(series, at), news("recovered", series, at + 50))
    [member] = await past_of(desk, read).at(START + 10_010)
    assert (member.room, len(read)) == ("site100/pump", 1)
    [stay] = await past_of(desk, read).stays_of(("site7/pump", "flow"), 10)
    assert stay.until == START + 750
    assert len(read) < 5 < len(desk.focus.ledger.segments)


async def test_coalitions_form_merge_shrink_and_dissolve():
    desk = Desk()
    desk.tell(
        coalition("form", "one", "ab", START),
        coalition("form", "two", "cd", START),
        coalition("merge", "one", "cd", START + 10, absorbed=["two"]),
        coalition("leave", "one", "a", START + 20),
        coalition("dissolve", "one", "bcd", START + 30),
    )
    past = past_of(desk)
    seen = [[m.group_id + m.event_type for m in await past.at(START + t)] for t in (5, 15, 25, 35)]
    assert [" ".join(each) for each in seen] == [
        "onea oneb twoc twod",
        "onea oneb onec oned",
        "oneb onec oned",
        "",
    ]
    stays = await past.stays_of(("plant/pump", "c"), 10)
    assert [each.end_cause for each in stays] == ["Time to dissolve.", "Time to merge."]


def test_every_altered_or_missing_record_is_named():
    desk, chance = busy_desk(120), random.Random(2)
    desk.tell(progress(START + 9000))
    lines = lines_of(desk)
    for index, line in enumerate(lines):
        place = chance.randrange(len(line))
        flipped = line[:place] + bytes([line[place] ^ 1]) + line[place + 1 :]
        link, entry = unseal(line)
        fields = {key: entry[key] for key in list(entry)[3:]} | {"cause": "Another."}
        rehashed = seal(fields, link["number"], link["previous"])[1]
        for instead in ([flipped], [rehashed], []):
            verdict = verdict_on(desk, lines[:index] + instead + lines[index + 1 :])
            assert (verdict["intact"], verdict["fault"]["record"]) == (False, index + 1)


async def test_a_question_is_not_answered_from_damaged_records():
    desk = busy_desk()
    desk.publications.remove(messages_of(desk)[1])
    with pytest.raises(Damaged):
        await past_of(desk).at(START)


async def test_an_altered_record_cannot_hide_a_membership():
    desk = Desk()
    desk.tell(gap("a/b/c"), news("recovered", "a/b/c", START + 5), progress(START + 5))
    [message] = messages_of(desk)
    altered = message._replace(payload=message.payload.replace(b'"a/b"', b'"a/x"'))
    desk.publications[desk.publications.index(message)] = altered
    with pytest.raises(Damaged):
        await past_of(desk).stays_of(("a/b", "c"), 10)


async def test_the_chain_goes_on_when_the_stream_has_dropped_its_oldest():
    desk = busy_desk(storage={"public_bytes": 15_000})
    oldest = desk.focus.ledger.segments[0].first
    assert oldest > 5
    verdict = verdict_on(desk, lines_of(desk)[oldest - 4 :])
    assert (verdict["intact"], verdict["first"]) == (True, oldest - 3)
    with pytest.raises(Forgotten):
        await past_of(desk).at(START - 3600)
