"""What operators find on both sides after a handoff: incidents, rules, records and losses."""

import json

import pytest

from collective_ai.runtime.frames.frame import Frame
from collective_services.peers.api import status, views
from collective_services.peers.handoff import forwarding
from collective_services.peers.handoff.parcels import packed_items, unpacked_items
from collective_services.peers.protocol.messages import Parcel, Phase
from tests.harness.focus.entries import action, silence, undo
from tests.harness.peers.world import names_on_the_link, payload_of, settings_of
from tests.peers.handoffs import NAMES, PAST_STEPS, ROOM, Run

PUMP = ROOM + "/pump"


def warnings_of(peer):
    return "; ".join(status.warnings(peer.local, status.PartitionLoad(1000)))


def records_of(peer):
    return [
        (each["id"], each["phase"], each["problem"], each["history"])
        for each in views.overview(peer.local)["handoffs"]
    ]


def is_muted(peer, room, event_type="heat"):
    return peer.focus.rules.muting(room, event_type, peer.world.now) is not None


def send_reading(peer):
    peer.world.now += 1
    peer.feed(Frame.of(NAMES, 2, peer.world.now, 50.0))


def test_an_incident_keeps_its_id_however_often_its_room_moves():
    run = Run()
    north, south = run.north, run.south
    (incident_id,) = north.focus.store.open
    for sender, receiver in ((north, south), (south, north), (north, south)):
        run.hand_off(sender, receiver)
        receiver.crash()
        assert receiver.focus.store.get(incident_id).is_open
        assert sender.focus.store.get(incident_id).ending == "handed_over"
        assert incident_id not in receiver.focus.store.closed
    for peer in run.world:
        revisions = [
            e["revision"] for e in peer.published("INCIDENTS") if e["incident_id"] == incident_id
        ]
        assert revisions == sorted(set(revisions))


def test_silences_retirements_and_expectations_go_with_the_room():
    run = Run()
    north, south, now = run.north, run.south, run.world.now
    (incident_id,) = north.focus.store.open
    rules = [
        silence(PUMP, now, 3600, comment="new seals"),
        action("retire", now, room=ROOM + "/fan", event_type="heat"),
        action("expect", now, incident_id=incident_id),
    ]
    member = north.focus.store.open[incident_id].members[NAMES[0]]
    north.tell_focus(*rules, silence("plant/line10", now, 3600))
    run.hand_off(north, south)
    assert list(south.focus.rules.actions) == [rule["action_id"] for rule in rules]
    assert is_muted(south, PUMP) and is_muted(south, ROOM + "/fan")
    assert not is_muted(south, ROOM + "/fan", "flow")
    assert south.focus.rules.expected_readings(NAMES[0], member) > 0

    south.tell_focus(undo(rules[0], run.world.now))
    run.hand_off(south, north)
    assert not is_muted(north, PUMP) and is_muted(north, ROOM + "/fan")


def test_a_wider_silence_is_cut_down_to_the_room_and_its_comment_is_not_sent():
    run = Run()
    north, south = run.north, run.south
    wider = silence("plant", run.world.now, 3600, comment="strike")
    north.tell_focus(wider)
    run.hand_off(north, south)
    assert is_muted(south, PUMP) and not is_muted(south, "plant/line10")
    assert south.focus.rules.actions[wider["action_id"]].comment is None

    south.tell_focus(undo(wider, run.world.now))
    run.hand_off(south, north)
    assert is_muted(north, "plant/line10")


@pytest.mark.parametrize(
    ("holds", "change"),
    [
        ("focus", {"lead": "nobody"}),
        ("focus", {"opened": "soon"}),
        ("focus", {"opened": 1e300}),
        ("experience", {"series": "plant\x1fheat"}),
        ("experience", {"precedents": [{"time": 0, "family": "value", "readings": -1}]}),
        ("experience", {"kind": "tally", "predictor": "a", "room": ROOM, "tally": {"hits": []}}),
        ("rules", {"room": "plant"}),
        ("rules", {"action": "dismiss"}),
        ("rules", {"window": {"starts": 0, "seconds": 1, "repeat": "daily", "timezone": "Mars"}}),
    ],
)
def test_an_invalid_incident_or_rule_rolls_the_handoff_back_and_is_not_lost(holds, change):
    run = Run()
    run.north.tell_focus(silence(ROOM + "/fan", run.world.now, 3600))
    run.begin()
    while run.handoff.phase is not Phase.SENT:
        run.world.copies = lambda *_: run.handoff.phase is Phase.PROPOSED
        run.world.turns(1, 1)
    at = [parcel.holds for parcel in run.handoff.parcels].index(holds)
    (data,) = packed_items([unpacked_items(run.handoff.parcels[at].data, holds)[0] | change], holds)
    run.handoff.parcels[at] = Parcel(holds=holds, data=data)
    run.world.mend()
    run.world.turns(4, 1)
    assert run.phases == [Phase.ROLLED_BACK] * 2
    assert "invalid" in run.handoff.problem
    assert len(run.north.focus.store.open) == 1


@pytest.mark.parametrize("comes_back", [False, True])
def test_unsharing_leaves_the_record_of_finished_handoffs_and_stops_forwarding(comes_back):
    run = Run()
    north, south = run.north, run.south
    run.hand_off(north, south)
    if comes_back:
        run.hand_off(south, north)
    before = [records_of(peer) for peer in run.world]
    north.restart(settings_of("north", ["south"], 2, {"share": []}))
    south.restart(settings_of("south", ["north"], 2, {"share": []}))
    run.world.captured.clear()
    for _ in range(3):
        run.world.turns(1, 1)
        send_reading(north)
    run.world.turns(3, 1)
    assert [records_of(peer) for peer in run.world] == before
    assert not names_on_the_link(envelope for _, _, envelope in run.world.captured)
    assert run.readings_judged() == PAST_STEPS * len(NAMES) + 3


def forward_with_losses(run, losses):
    """Send a reading for each item, which the results log drops unread if that is true."""
    run.hand_off(run.north, run.south)
    for is_lost in losses:
        send_reading(run.north)
        if is_lost:
            run.north.lose_unread_results()
        run.world.turns(1, 1)
        run.north.crash()
    run.world.turns(15, 1)


@pytest.mark.parametrize("losses", [(False, True, True, False, True), (True, False, False, False)])
def test_forwarded_readings_that_the_log_dropped_unread_are_sent_again_in_order(losses):
    run = Run()
    forward_with_losses(run, losses)
    assert run.readings_judged() == PAST_STEPS * len(NAMES) + len(losses)
    assert not any(each.core.table.totals["late"] for each in run.south.comparators)
    assert "dropped" not in warnings_of(run.north)
    kept = [json.loads(each.save()[forwarding.KEY]) for each in run.north.predictors]
    assert [entry for each in kept for entry in each.values()] == [[len(losses), []]]


def test_readings_that_a_partition_could_not_keep_for_the_agent_are_counted(monkeypatch):
    monkeypatch.setattr(forwarding, "KEPT_ROWS_MAX", 10)
    run = Run()
    run.hand_off(run.north, run.south)
    for _ in range(13):
        send_reading(run.north)
    run.north.lose_unread_results()
    run.world.turns(15, 1)
    assert run.readings_judged() == PAST_STEPS * len(NAMES) + 10
    assert f"3 readings of {ROOM} were dropped" in warnings_of(run.north)


def test_forwarding_goes_on_after_a_partition_has_lost_its_count():
    run = Run()
    forward_with_losses(run, [False] * 3)
    for number, hook in enumerate(run.north.predictors):
        state = hook.save() | {forwarding.KEY: b"{}"}
        run.north.predictors[number] = type(hook)(hook.core, number, state)
    send_reading(run.north)
    run.world.turns(15, 1)
    assert run.readings_judged() == PAST_STEPS * len(NAMES) + 4


def test_a_handoff_whose_cut_was_dropped_unread_ends_and_its_room_is_judged_again():
    run = Run()
    run.begin()
    while run.handoff.phase is not Phase.PREPARING:
        run.world.turns(1, 1)
    run.north.lose_unread_results()
    send_reading(run.north)
    run.world.turns(5, 1)
    assert run.phases == [Phase.ROLLED_BACK] * 2
    assert "state was lost" in run.handoff.problem
    assert run.readings_judged() == PAST_STEPS * len(NAMES) + 1


def test_a_peer_that_stops_is_down_within_seconds_and_is_handed_nothing():
    run = Run()

    def is_up():
        return views.overview(run.north.local)["peers"][0]["up"]

    for _ in range(20):
        run.world.turns(1, 1)
        assert is_up()
    replayed = [e for _, to, e in run.world.captured if to == "north"][-1]
    assert payload_of(replayed)["kind"] == "hello"
    run.world.cut()
    run.world.turns(17, 1)
    run.north.agent.receive(replayed, run.world.now)
    assert not is_up() and "peer south is down" in warnings_of(run.north)
    with pytest.raises(ValueError, match="south is down"):
        run.begin()
    run.world.mend()
    run.world.turns(6, 1)
    assert is_up() and not warnings_of(run.north)
