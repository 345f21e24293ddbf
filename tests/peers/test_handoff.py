"""A room moves in mid-stream, and its readings give the gaps of a run that nobody interrupted."""

import random

import numpy as np
import pytest

from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_services.peers.api import status
from collective_services.peers.handoff.parcels import check_readings, packed_items, packed_series
from collective_services.peers.handoff.sender import on_readings
from collective_services.peers.protocol.messages import HandoffReceipt, HandoffUpdate, Parcel, Phase
from collective_services.peers.state.survey import Survey
from tests.harness.peers.world import World, names_on_the_link, settings_of
from tests.harness.timeline import START
from tests.peers.handoffs import (
    BEGINS_AT,
    NAMES,
    PAST_STEPS,
    ROOM,
    Run,
    assert_nothing_was_missed,
    calm_gaps,
    values,
)


def test_a_room_moves_with_its_models_and_its_open_incident():
    run = Run().play()
    assert_nothing_was_missed(run)
    assert [phase for _, phase in run.handoff.history] == list(Phase)[:-1]
    assert {gap["room"] for gap in run.south.published("GAPS")} >= {ROOM + "/pump", ROOM + "/fan"}
    came = next(each for each in run.south.published("INCIDENTS") if "handoff" in each["facts"])
    left = [e for e in run.north.published("INCIDENTS") if e["incident_id"] == came["incident_id"]]
    assert (came["state"], came["opened"]) == ("open", left[0]["opened"])
    assert "It came from north" in came["story"]
    assert left[-1]["state"] == "closed" and "It was handed to south" in left[-1]["story"]


@pytest.mark.parametrize("side", ["north", "south"])
@pytest.mark.parametrize("when", range(BEGINS_AT, BEGINS_AT + 7))
def test_either_side_may_be_killed_at_any_step(when, side):
    run = Run()

    def kill(step):
        """Once with messages unread, and once more between saving and sending."""
        if step == when:
            run.world.peers[side].crash()
        run.world.peers[side].crashes_after_saving = step == when + 1

    run.play(kill)
    assert run.phases == [Phase.INTEGRATED] * 2
    assert_nothing_was_missed(run)
    came = [each for each in run.south.published("INCIDENTS") if "handoff" in each["facts"]]
    assert len({each["incident_id"] for each in came}) == len({each["opened"] for each in came})


@pytest.mark.parametrize("seed", range(3))
def test_a_link_that_loses_and_repeats_changes_nothing(seed):
    run, chance = Run(), random.Random(seed)
    run.world.copies = lambda *_: chance.choice([0, 1, 2, 3])
    run.play()
    # Readings that are held up on the link for long enough are missing data to the receiver.
    assert [gap["ts"] for gap in run.gaps if gap["kind"] != "silent"] == [
        gap["ts"] for gap in calm_gaps() if gap["kind"] != "silent"
    ]
    assert run.readings_judged() == values().size


@pytest.mark.parametrize("when", range(BEGINS_AT, BEGINS_AT + 4))
def test_a_link_cut_before_the_commit_rolls_both_sides_back(when):
    run = Run(handoff_seconds=16)
    run.play(lambda step: step == when and run.world.cut())
    assert set(run.phases) == {Phase.ROLLED_BACK}
    assert_nothing_was_missed(run)
    assert not any(predictor.core.table.size for predictor in run.south.predictors)


def test_a_room_can_come_back():
    run = Run()

    def hand_back(step):
        if step == 15:
            run.begin(sender=run.south, peer="north")
            run.world.turns(12, 0.1)
            run.world.now = round(run.world.now - 1.2)

    run.play(hand_back)
    assert run.phases == [Phase.INTEGRATED] * 4
    assert_nothing_was_missed(run)


@pytest.mark.parametrize("phase", [Phase.RECEIVED, Phase.INTEGRATED])
def test_a_room_is_taken_back_from_a_peer_that_is_gone_by_no_longer_sharing_it(phase):
    run = Run()

    def lose_south(step):
        if step == BEGINS_AT:
            run.world.copies = lambda *_: run.handoff.phase not in (phase, Phase.ROLLED_BACK)
        if step == 20:
            assert run.handoff.phase is phase
            run.north.restart(settings_of("north", ["south"], 2, {"share": []}))

    run.play(lose_south)
    assert run.handoff.problem == "it is no longer shared with south"
    assert run.readings_judged() == values().size
    if phase is Phase.RECEIVED:
        assert run.gaps == calm_gaps()


def test_a_room_comes_back_if_its_receiver_has_lost_it():
    run = Run()
    run.play(lambda step: step == 20 and run.south.local.state.handoffs.clear())
    assert run.handoff.problem == "south refused: it does not know this handoff"
    assert run.readings_judged() == values().size


def test_an_earlier_refusal_that_is_played_back_undoes_nothing():
    run = Run()
    handoff = run.begin()["id"]
    refusal = run.south.local.make(
        HandoffReceipt, to="north", id=handoff, phase="rolled_back", parcels=0
    )
    run.world.turns(8, 1)
    run.north.agent.receive(run.south.local.sign(refusal), run.world.now)
    assert run.phases == [Phase.INTEGRATED] * 2


def test_two_peers_cannot_hand_over_the_same_room_at_once():
    *senders, _ = world = World("north", "west", "south")
    world.turns(2, 0)
    for sender in senders:
        sender.feed(Frame.of(NAMES, 0, START, 1.0))
        sender.operate("vouch", peer="south", held_up=True, context="handoffs", reason="test")
        sender.operate("hand_off", room=ROOM, peer="south", reason="pause", context={})
    world.turns(8, 1)
    phases = [each.phase for sender in senders for each in sender.local.state.handoffs.values()]
    assert phases == [Phase.INTEGRATED, Phase.ROLLED_BACK]


def test_a_long_outage_leaves_few_parcels_and_loses_no_reading():
    run = Run()
    run.begin()
    run.world.turns(8, 1)
    run.world.cut()
    for second in range(1, 1500):
        on_readings(run.handoff, [[NAMES[0], 0, START + second, (50.0).hex(), None]])
    assert len(run.handoff.parcels) < 1200
    run.world.mend()
    run.world.turns(4, 1)
    assert not run.handoff.parcels
    assert run.readings_judged() == PAST_STEPS * len(NAMES) + 1499


def test_the_link_holds_readings_only_of_the_room_that_moved():
    run = Run().play()
    assert names_on_the_link(envelope for _, _, envelope in run.world.captured) == set(NAMES[:6])


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda run: run.south.restart(taking_nothing()), "take_rooms does not hold"),
        (lambda run: distrust(run.south, "north"), "trusts north too little"),
        (lambda run: run.south.feed(Frame.of(NAMES, 0, START, 1.0)), "series of its own"),
    ],
)
def test_a_receiver_refuses_before_anything_is_cut(spoil, problem):
    run = Run()
    spoil(run)
    run.begin()
    run.world.turns(4, 1)
    assert [phase for _, phase in run.handoff.history] == [Phase.PROPOSED, Phase.ROLLED_BACK]
    assert problem in run.handoff.problem


def taking_nothing():
    return settings_of("south", ["north"], 2, {"take_rooms": []})


def distrust(peer, other):
    for _ in range(2):
        peer.operate("vouch", peer=other, held_up=False, context="offers", reason="test")


@pytest.mark.parametrize(
    ("to", "age_seconds", "reason"), [("west", 0, "misaddressed"), ("south", 7201, "handoff")]
)
def test_a_handoff_for_another_or_an_old_one_is_refused(to, age_seconds, reason):
    run = Run()
    run.begin()
    terms = run.handoff.terms.model_copy(update={"began": run.world.now - age_seconds})
    fields = {"phase": Phase.PROPOSED, "series": 0, "state_parcels": None, "first": 0}
    message = run.north.local.make(HandoffUpdate, to=to, terms=terms, parcels=(), **fields)
    refusal = run.south.agent.receive(run.north.local.sign(message), run.world.now)
    assert refusal.reason == reason
    assert not run.south.local.state.handoffs


def test_state_from_outside_the_room_is_refused_and_costs_trust():
    run = Run()
    run.begin()
    while run.handoff.phase is not Phase.SENT:
        run.world.copies = lambda *_: run.handoff.phase is Phase.PROPOSED
        run.world.turns(1, 1)
    assert run.handoff.parcels[0].holds == "comparator"
    table = run.north.comparators[0].core.table
    stray = next(packed_series(table, np.ones(table.size, bool)))
    run.handoff.parcels[0] = Parcel(holds="comparator", data=stray)
    run.world.mend()
    run.world.turns(3, 1)
    assert run.phases == [Phase.ROLLED_BACK] * 2
    assert run.south.local.trust_in("north", "handoffs") == 0.3


def test_a_command_is_never_taken_for_a_reading():
    (parcel,) = packed_items([[NAMES[0], RowKind.COMMAND, START, {"command": "retire"}, None]])
    with pytest.raises(ValueError):
        check_readings(parcel, ROOM)


def test_a_sender_keeps_to_its_own_rules():
    run = Run()
    with pytest.raises(ValueError, match="secret is not shared with south"):
        run.begin("secret")
    with pytest.raises(ValueError, match=r"needs a trust of 0\.6"):
        run.begin(sender=run.south, peer="north")
    run.begin()
    with pytest.raises(ValueError, match="is under way"):
        run.begin("plant")
    run.world.turns(8, 1)
    with pytest.raises(ValueError, match="plant/line1 has been handed to south"):
        run.begin("plant")


def test_a_crowded_peer_says_what_to_hand_over():
    world = World("north", "south")
    world.turns(3)
    local, load = world.peers["north"].local, status.PartitionLoad(1000)
    local.state.survey = Survey(rooms={"plant/line1": 700, "plant/line2": 100})
    load.note({"partition": 0, "series": 700, "arrival": world.now}, world.now)
    assert not list(status.warnings(local, load))
    load.note({"partition": 0, "series": 850, "arrival": world.now}, world.now)
    (warning,) = status.warnings(local, load)
    assert "85%" in warning and "collective peers handoff plant/line1 --to south" in warning
