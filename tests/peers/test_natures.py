"""A kind of series' nature, as it reaches new siblings and other sites."""

import numpy as np
import pytest

from collective_ai.runtime.forecasting.status import nature_name
from tests.harness.peers.offers import offer, ruling
from tests.harness.peers.world import LearningPeer, World, settings_of
from tests.harness.timeline import START, Timeline, name_of

NOISE = np.random.default_rng(1).normal(0, 1, 200)
METER, LEVEL, SWITCH = 5000 + (0.5 + 0.02 * NOISE).cumsum(), 50 + NOISE, np.arange(200) % 2.0
VALVE = 50.25 + 0.5 * np.sign(NOISE).cumsum()
FRIDGE = 2 + 0.1 * NOISE + 90 * (np.arange(200) % 20 > 12)
SET_ON_CHANGE = {"plant.old0": {"type": "on_change"}}


def nature_of(predictor, path):
    return nature_name(predictor.natures()["nature"][predictor.table.row(name_of(path))])


def beside(*olds, hours=50, **settings):
    timeline = Timeline(**settings)
    columns = {f"plant/old{n}/x": each for n, each in enumerate(olds)}
    timeline.readings(columns, every=hours * 3600 / len(olds[0]))
    return timeline


@pytest.mark.parametrize(
    ("olds", "settings", "new", "nature"),
    [
        ([METER], {}, METER[:2], "counter"),
        ([METER], {}, [100, 140, 180, 220, 4, 44], "counter"),
        ([VALVE], {"rooms": SET_ON_CHANGE}, VALVE[:60], "on_change"),
        ([(350 + 8 * NOISE) % 360], {}, [340, 350] * 5 + [20], "angle"),
        ([FRIDGE], {}, LEVEL[:10], "cycle"),
        # Its own evidence and its room's setting win.
        ([METER], {}, LEVEL[:10], "gauge"),
        ([FRIDGE], {}, np.tile(LEVEL, 8), "gauge"),
        ([METER], {}, SWITCH[:6], "count"),
        ([VALVE], {"rooms": SET_ON_CHANGE}, LEVEL[:20], "gauge"),
        ([METER], {"rooms": {"plant.new": {"type": "gauge"}}}, METER[:10], "gauge"),
        # Nothing is lent.
        ([METER, LEVEL], {}, METER[:10], "gauge"),
        ([METER], {"hours": 20}, METER[:10], "gauge"),
        ([METER], {"learner": {"warm_start": False}}, METER[:10], "gauge"),
    ],
)
def test_the_nature_of_a_new_sibling(olds, settings, new, nature):
    timeline = beside(*olds, **settings)
    timeline.readings(np.array(new, float), every=60, series="plant/new/x")
    assert nature_of(timeline.loop.predictor, "plant/new/x") == nature


def test_a_new_fridge_has_one_start_as_a_gap_and_a_larger_one_as_another():
    timeline = beside(FRIDGE, rooms={"plant.old0": {"silent_after_seconds": "never"}})
    minutes = np.arange(400)
    power = 2 + 0.1 * np.tile(NOISE, 2) + (minutes % 75 >= 45) * np.where(minutes < 300, 90, 500)
    start = timeline.now
    timeline.readings(power, every=60, series="plant/new/x")
    gaps = [(e["time"] - start) / 60 for e in timeline.events if e["type"] == "gap"]
    assert {at // 75 for at in gaps if at >= 0} == {0, 4}


def meters(old="plant/a/energy", **settings):
    """North has an old meter, and south one of five readings, at another cadence."""
    north, south = world = World("north", "south", kind=LearningPeer, start=START, **settings)
    north.readings(START - 900.0 * np.arange(200)[::-1], {old: METER})
    south.readings(START - 60.0 * np.arange(5)[::-1], {"plant/b/energy": METER[:5]})
    world.turns(6)
    return world


def nature_at(peer, path="plant/b/energy"):
    return nature_of(peer.predictors[0].core, path)


def read_on(peer):
    peer.world.now += 60
    peer.readings(np.array([peer.world.now]), {"plant/b/energy": [6000.5 + peer.world.now - START]})


def natures_at(peer):
    return [each for each in peer.offers("north") if each["holds"] == "nature"]


def test_a_nature_travels_survives_a_crash_and_goes_with_its_withdrawal():
    north, south = world = meters()
    [offered] = natures_at(south)
    assert (offered["room"], offered["says"]) == ("plant", "counter")
    assert ruling(south, offered["digest"]) == (
        "ACCEPT",
        "at south, its series are too young to say",
    )
    south.crash()
    read_on(south)
    assert nature_at(south) == "counter"
    world.turns(4)  # Its unit is now a rate's.
    assert ruling(south, offered["digest"])[0] == "ACCEPT"
    north.operate("withdraw", digest=offered["digest"], reason="")
    world.turns(6)
    read_on(south)
    assert nature_at(south) == "gauge"
    assert len(natures_at(north)) == 1


def test_a_nature_that_does_not_fit_is_rejected_and_costs_no_trust():
    _, south = world = meters()
    south.readings(START - 900.0 * np.arange(200)[::-1], {"plant/c/energy": LEVEL})
    world.turns(4)
    read_on(south)
    assert ruling(south, natures_at(south)[0]["digest"])[0] == "REJECT"
    assert (nature_at(south), south.local.trust_in("north", "offers")) == ("gauge", 0.5)


def test_a_room_that_is_not_shared_says_nothing():
    north, _ = meters("secret/a/energy")
    assert not natures_at(north)


def test_a_peer_that_is_no_longer_permitted_lends_nothing():
    _, south = world = meters()
    south.restart(settings_of("south", ["north"], known={"take_models": False}))
    world.turns(2)
    read_on(south)
    assert nature_at(south) == "gauge"


def test_a_malformed_nature_costs_trust():
    north, south = world = meters()
    scope = north.local.state.survey.groups[0].scope
    digest = offer(north, {"nature": "state"}, scope=scope)
    world.turns(6)
    assert ruling(south, digest) == ("REJECT", "at south, the nature is malformed")
    assert south.local.trust_in("north", "offers") == pytest.approx(0.3)
