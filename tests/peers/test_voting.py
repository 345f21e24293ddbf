"""A page asks the other peers whether they see it too."""

import re

import numpy as np
import pytest

from tests.harness.peers.world import LearningPeer, World, payload_of
from tests.harness.timeline import START

HEAT = "plant/pump/heat"
NAMES = ("north", "south", "west", "east")


def with_faults_at(*troubled, series=None, ago_seconds=0):
    world = World(*NAMES, kind=LearningPeer, start=START - 600 - ago_seconds)
    times = START - ago_seconds + 20 * np.arange(-999.0, 1)
    noise = np.random.default_rng(0).normal(50, 1, len(times))
    paths = dict.fromkeys(NAMES, HEAT) | (series or {})
    for peer in world:
        peer.readings(times[:-30], {paths[peer.name]: noise[:-30]})
    world.turns(1, 0)
    world.now = START
    for peer in world:
        peer.readings(times[-30:], {paths[peer.name]: noise[-30:] + 100 * (peer.name in troubled)})
    return world


def latest(peer):
    return [each for each in peer.published("INCIDENTS") if each["paged"]][-1]


def test_an_incident_that_others_have_too_is_fleet_wide():
    world = with_faults_at("north", "south", "west")
    north = world.peers["north"]
    paged = latest(north)
    assert "consensus" not in paged["facts"]
    world.turns(7)
    result = latest(north)["facts"]["consensus"]
    assert (result["outcome"], result["decision"]) == ("ACCEPTED", "fleet_wide")
    assert "Peers see this too (south, west)" in latest(north)["story"]
    assert latest(north)["paged"] == paged["paged"]


def test_an_incident_of_one_site_is_local_and_a_restart_loses_no_vote():
    world = with_faults_at("north", series={"east": "plant/pump/flow"})
    world.turns(2)
    for peer in world:
        peer.crash()
    world.turns(6)
    result = latest(world.peers["north"])["facts"]["consensus"]
    assert result["decision"] == "local"
    assert [vote["decision"] for vote in result["votes"]] == [None, "local", "local"]


def test_without_a_link_the_page_stands_and_the_votes_are_insufficient():
    world = with_faults_at("north")
    world.cut()
    world.turns(8)
    assert latest(world.peers["north"])["facts"]["consensus"]["outcome"] == "INSUFFICIENT_VOTES"


def test_unshared_rooms_and_old_history_ask_nobody():
    for world in (
        with_faults_at("north", series={"north": "secret/pump/heat"}),
        with_faults_at("north", ago_seconds=86_400),
    ):
        world.turns(2, 1)
        assert latest(world.peers["north"])
        assert "question" not in {payload_of(each)["kind"] for _, _, each in world.captured}


def test_a_vote_request_holds_no_reading():
    world = with_faults_at("north")
    world.turns(1)
    reading = re.search(r"read ([\d.]+),", latest(world.peers["north"])["story"])[1]
    said = (payload_of(each) for _, _, each in world.captured)
    story = next(each for each in said if each["kind"] == "question")["context"]["story"]
    assert "plant/pump heat (deviation)" in story and reading not in story


@pytest.mark.parametrize("turns_before", [0, 8], ids=["during the vote", "after it"])
def test_an_incident_that_is_handed_off_keeps_its_diagnosis(turns_before):
    world = with_faults_at("north", series={"south": "plant/fan/heat"})
    north, south = world.peers["north"], world.peers["south"]
    world.turns(2, 0)
    world.turns(turns_before)
    north.operate("vouch", peer="south", held_up=True, context="handoffs", reason="")
    north.operate("hand_off", room="plant/pump", peer="south", reason="pause", context={})
    world.turns(10, 0.5)
    world.turns(8)
    result = latest(south)["facts"]["consensus"]
    assert result["decision"] == "local"
    if turns_before:
        assert latest(south)["diagnosis"] == latest(north)["diagnosis"]
    assert "fleet_wide" not in [vote["decision"] for vote in result["votes"]]
