"""Operators' verdicts, as they reach the rooms beside and other sites."""

import json

import pytest

from collective_services.focus.incidents.excerpt import excerpt_of
from collective_services.focus.incidents.story import story_of
from collective_services.peers.sharing import lessons
from tests.harness.focus.entries import START, FocusDriver, action, departure, news, undo
from tests.harness.peers.fleets import DAY
from tests.harness.peers.offers import FLOW, fleet, offer, ruling
from tests.harness.peers.world import payload_of, settings_of

HOLD = {"plant": {"lessons": "hold"}}
NOTE = "it is the flush cycle"


def blip(series, at, readings=40, delta=0.9, **more):
    """A departure of a series that is two days old, which pages unless a lesson holds it back."""
    return departure(series, at, delta, readings, **{"readings_seen": 17_000, **more})


def judged(driver, room, verdict, at=START):
    driver.feed(*blip(f"{room}/flow", at))
    incident_id = driver.incidents[-1]["incident_id"]
    done = action("verdict", at + 900, incident_id=incident_id, verdict=verdict, comment=NOTE)
    driver.feed(done)
    return done


def next_incident(driver, series="plant/new/flow", at=START + DAY / 2, **more):
    driver.restart()
    driver.feed(*blip(series, at, **more))
    return driver.incidents[-1]


def test_noise_in_one_room_holds_back_its_like_in_a_young_room_beside_it_until_undone():
    driver = FocusDriver(rooms=HOLD)
    verdict = judged(driver, "plant/old", "noise")
    held = next_incident(driver)
    assert not held["paged"]
    assert "judged to be noise in other rooms" in json.dumps(held)
    assert f'Its like in plant/old was judged to be noise: "{NOTE}".' in held["story"]
    driver.feed(undo(verdict))
    assert next_incident(driver, "plant/newer/flow", START + 0.8 * DAY)["paged"]


@pytest.mark.parametrize(
    ("rooms", "incident"),
    [
        ({}, {}),
        ({"plant": {"lessons": "notes"}}, {}),
        (HOLD | {"plant.old": {"lessons": "off"}}, {}),
        (HOLD | {"plant.new": {"priority": "high"}}, {}),
        (HOLD, {"series": "plant/far/away/flow"}),
        (HOLD, {"series": "plant/new/heat"}),
        (HOLD, {"actual": 40.0}),
        (HOLD, {"readings": 300}),
        (HOLD, {"delta": 0.995}),
        (HOLD, {"readings_seen": 250_000}),
        (HOLD, {"kind": "limit", "requested": True}),
    ],
)
def test_what_a_lesson_does_not_hold_back(rooms, incident):
    driver = FocusDriver(rooms=rooms)
    judged(driver, "plant/old", "noise")
    assert next_incident(driver, **incident)["paged"]


def test_it_reaches_the_same_part_of_another_machine():
    driver = FocusDriver(rooms=HOLD)
    judged(driver, "plant/old/inlet", "noise")
    assert not next_incident(driver, "plant/new/inlet/flow")["paged"]
    assert next_incident(driver, "plant/newer/outlet/flow", START + 0.8 * DAY)["paged"]


def test_a_change_that_stays_pages_when_it_settles():
    driver, at = FocusDriver(rooms=HOLD), START + DAY / 2
    judged(driver, "plant/old", "noise")
    driver.feed(*blip("plant/new/flow", at)[:-1])
    assert not driver.incidents[-1]["paged"]
    driver.feed(news("settled", "plant/new/flow", at + 400, delta=0.9))
    assert driver.incidents[-1]["paged"]


def test_what_was_marked_as_expected_teaches_as_noise_does():
    driver = FocusDriver(rooms=HOLD)
    driver.feed(*blip("plant/old/flow", START))
    driver.act("expect", START + 900)
    assert not next_incident(driver)["paged"]


@pytest.mark.parametrize("room", ["plant/new", "plant/other"])
def test_a_real_fault_of_the_same_pattern_cancels_it(room):
    driver = FocusDriver(rooms=HOLD)
    judged(driver, room, "real", START - 0.7 * DAY)
    judged(driver, "plant/old", "noise")
    assert next_incident(driver)["paged"]


@pytest.mark.parametrize(("setting", "is_told"), [("notes", True), ("off", False)])
def test_a_page_quotes_what_was_written_of_its_like(setting, is_told):
    driver = FocusDriver(rooms={"plant": {"lessons": setting}})
    judged(driver, "plant/old", "real")
    sentence = f'Its like in plant/old was judged to be real: "{NOTE}".'
    assert (sentence in next_incident(driver)["story"]) == is_told


def test_a_reader_of_one_subtree_is_not_told_what_was_written_in_another():
    driver = FocusDriver(rooms={"plant": {"lessons": "notes"}})
    judged(driver, "plant/old", "real")
    incident_id = next_incident(driver)["incident_id"]
    whole = driver.focus.store.get(incident_id)
    assert "plant/old" in story_of(excerpt_of(whole, ""))
    assert "plant/old" not in story_of(excerpt_of(whole, whole.room))


def pumps(share_lessons=True):
    """Two sites with a pump each, that have greeted each other."""
    world = fleet(DAY, DAY, rooms=HOLD, known={"share_lessons": share_lessons})
    world.turns(2)
    return world


def blip_at(peer, series=FLOW, **more):
    peer.world.now += 3 * 3600
    peer.world.turns(2)
    events = blip(series, peer.world.now - 1500, cadence_seconds=900.0, readings_seen=400, **more)
    for event in events:  # Its readings are 15 minutes apart.
        event["time"] = events[0]["time"] + 90 * (event["time"] - events[0]["time"])
    peer.tell_focus(*events)
    return peer.published("INCIDENTS")[-1]


def judge_at(peer, verdict, series=FLOW):
    incident_id = blip_at(peer, series, readings=8)["incident_id"]
    done = action("verdict", peer.world.now, incident_id=incident_id, verdict=verdict, comment=NOTE)
    peer.tell_focus(done)
    peer.world.turns(6)
    return done


def lessons_of(peer, issuer="north"):
    return [each for each in peer.offers(issuer) if each["holds"] == "lesson"]


def test_a_lesson_travels_holds_no_limit_and_is_withdrawn_with_its_verdict():
    north, south = world = pumps()
    verdict = judge_at(north, "noise")
    [lesson] = lessons_of(south)
    reason = "at south, 0 verdicts on like incidents agree and 0 disagree"
    assert (lesson["says"], ruling(south, lesson["digest"])) == ("noise: +flow", ("ACCEPT", reason))
    assert south.local.trust_in("north", "offers") == 0.5  # Nothing here has borne it out.
    south.crash()
    assert not blip_at(south, "plant/a/flow", readings=8)["paged"]
    assert blip_at(south, "plant/b/flow", readings=8, kind="limit", requested=True)["paged"]
    longer = blip_at(south, "plant/c/flow", readings=40)
    assert longer["paged"]
    assert f'at the peer north was judged to be noise: "{NOTE}"' in longer["story"]
    north.tell_focus(undo(verdict))
    world.turns(6)
    assert ruling(south, lesson["digest"]) == ("REJECT", "withdrawn by its issuer")
    assert blip_at(south, "plant/d/flow", readings=8)["paged"]


@pytest.mark.parametrize(
    ("here", "tier", "trust"), [("real", "REJECT", 0.5), ("noise", "ACCEPT", 0.6)]
)
def test_verdicts_here_are_the_evidence_and_are_not_sent_as_such(here, tier, trust):
    north, south = world = pumps()
    judge_at(south, here)
    judge_at(north, "noise")
    [lesson] = lessons_of(south)
    assert lesson["decision"]["tier"] == tier
    assert south.local.trust_in("north", "offers") == pytest.approx(trust)
    assert not any(payload_of(sent).get("method") == "verdicts" for *_, sent in world.captured)


@pytest.mark.parametrize(("share_lessons", "series"), [(False, FLOW), (True, "secret/pump/flow")])
def test_no_verdict_or_comment_leaves_unless_the_settings_allow_it(share_lessons, series):
    north, _ = world = pumps(share_lessons)
    judge_at(north, "noise", series)
    sent = json.dumps([payload_of(envelope) for *_, envelope in world.captured])
    assert NOTE not in sent
    assert "noise" not in sent


def test_a_lesson_is_no_longer_listed_once_sharing_is_turned_off():
    north, south = world = pumps()
    world.cut()
    judge_at(north, "noise")
    assert lessons_of(north)
    north.restart(settings_of("north", ["south"], rooms=HOLD))
    world.mend()
    world.turns(6)
    assert not lessons_of(south)


def test_a_malformed_lesson_is_rejected_and_costs_trust(monkeypatch):
    monkeypatch.setattr(lessons, "_offer_own", lambda *_: None)  # It would withdraw this one.
    north, south = world = pumps()
    digest = offer(north, {"lesson": {"verdict": "noise", "pattern": {"moves": []}}})
    world.turns(6)
    assert ruling(south, digest) == ("REJECT", "at south, the lesson is malformed")
    assert south.local.trust_in("north", "offers") == pytest.approx(0.3)
