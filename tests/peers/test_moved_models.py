"""What becomes of borrowed models when their series are handed over."""

import pytest

from collective_services.learner import export
from collective_services.peers.sharing.planning import next_task
from tests.harness.peers.fleets import DAY, WEEK, times_between
from tests.harness.peers.offers import FLOW, fleet, good_model, offer


def hand_off(sender, receiver):
    sender.world.turns(2, 0)
    sender.operate("vouch", peer=receiver.name, held_up=True, context="handoffs", reason="")
    sender.operate("hand_off", room="plant", peer=receiver.name, reason="completion", context={})
    sender.world.turns(8)


@pytest.mark.parametrize("lender", ["south", "west"])
def test_a_withdrawal_follows_the_series_even_to_the_issuer(lender):
    north, south, _ = world = fleet(1.5 * DAY, 0, 0)
    digest = offer(world.peers[lender], good_model(world), {"north", "south"} - {lender})
    world.turns()
    hand_off(north, south)
    assert south.origin(FLOW)["offer"] == digest
    world.peers[lender].operate("withdraw", digest=digest, reason="")
    world.turns(6)
    assert south.published("MODELS")[-1]["decision"] == "rolled_back"
    assert not north.learner.run(north.partition_agent.run_task(next_task(north.local))).commands


def test_a_model_whose_withdrawal_could_not_be_heard_is_rolled_back():
    north, south, west = world = fleet(1.5 * DAY, 0, 0)
    offer(west, good_model(world), ["north"])
    world.turns()
    hand_off(north, south)
    assert south.published("MODELS")[-1]["decision"] == "rolled_back"


def test_a_room_that_comes_back_brings_what_became_of_its_models():
    north, south, west = world = fleet(1.5 * DAY, 0, 0)
    digest = offer(west, good_model(world), ["north", "south"])
    world.turns()
    hand_off(north, south)
    west.operate("withdraw", digest=digest, reason="")
    world.turns(6)
    hand_off(south, north)
    assert north.origin(FLOW) is None


def test_an_export_says_that_part_of_a_moved_rooms_history_is_with_the_peer():
    north, south = world = fleet(1.5 * DAY, 0)
    before = world.now - 1

    def lacks(peer, room="plant/pump", since=0.0, until=2e9):
        selection = {"room": room, "since": since, "until": until}
        return export.coverage(peer.learner.core, selection)["lacks_until"].keys()

    hand_off(north, south)
    assert (lacks(north), lacks(south)) == ({"left"}, {"came"})
    assert not lacks(north, until=before)
    assert not lacks(south, since=world.now + 1)
    assert not lacks(south, room="office")
    hand_off(south, north)
    assert lacks(north) == {"came"}


def test_the_sender_no_longer_speaks_for_the_series_that_left():
    north, south = world = fleet(1.5 * DAY, 0)
    world.turns(2)
    assert north.local.state.survey.groups
    hand_off(north, south)
    assert not north.local.state.survey.groups


def test_an_unshared_lender_is_not_named():
    north, south = world = fleet(0, 0)
    for path, age in (("secret/pump/flow", 3 * WEEK), (FLOW, 1.5 * DAY)):
        times = times_between(world.now - age, world.now)
        north.readings(times, {path: world.pattern.machine()(times)})
    world.turns(3)
    assert north.origin(FLOW)["room"] == "secret/pump"
    hand_off(north, south)
    assert south.origin(FLOW)["kind"] == "sibling"
    assert "secret" not in str(south.learner.core.table.notes)


def test_series_without_a_model_are_listed_at_the_receiver_before_their_next_reading():
    north, south = fleet(3600, 0)
    hand_off(north, south)
    assert not north.learner.core.table.notes
    assert list(south.learner.core.table.names) == list(north.learner.core.table.names) != []
