"""Precedents, verdicts and track records go with their room."""

import pytest

from collective_ai.core.statement import statement_of
from collective_ai.runtime.frames.frame import FrameBuilder, RowKind
from collective_services.focus.predictors.scores import scores_of
from tests.harness.focus.entries import action, departure, undo
from tests.peers.handoffs import NAMES, ROOM, Run


def settle(peer, name):
    """A prediction by `ann`, and the reading that bears it out."""
    peer.world.turns(1, 2)
    builder, said = FrameBuilder(), {"lower": 0, "upper": 99, "confidence": 0.9, "predictor": "ann"}
    builder.add(name, peer.world.now, statement_of(said), RowKind.PREDICTION)
    builder.add(name, peer.world.now + 1, 50.0)
    peer.feed(builder.build())


def settled_at(peer):
    return scores_of(peer.focus.track_records, "ann", "", peer.world.now)["settled"]


def test_a_track_record_moves_and_returns_with_nothing_counted_twice():
    run = Run()
    for name in (NAMES[2], NAMES[2], NAMES[-1]):
        settle(run.north, name)
    run.hand_off(run.north, run.south)
    run.south.crash()
    assert settled_at(run.south) == 2
    settle(run.south, NAMES[2])
    run.hand_off(run.south, run.north)
    assert settled_at(run.north) == 4


def blip(peer):
    peer.world.turns(1, 3600)
    peer.world.turns(3)
    events = departure(f"{ROOM}/tank/level", peer.world.now - 900, 0.8, 12, readings_seen=50_000)
    peer.tell_focus(*events)
    return [each for each in peer.published("INCIDENTS") if each["room"].endswith("tank")][-1]


@pytest.mark.parametrize("is_noise", [False, True])
def test_what_was_judged_to_be_noise_does_not_page_at_the_peer(is_noise):
    run = Run(rooms={"plant": {"silent_after_seconds": "never"}})
    first = blip(run.north)
    assert first["paged"]
    verdict = action("verdict", run.world.now, incident_id=first["incident_id"], verdict="noise")
    run.north.tell_focus(*[verdict] * is_noise)
    run.hand_off(run.north, run.south)
    name = f"{ROOM}/tank\x1flevel"
    north, south = (peer.focus.pager for peer in run.world)
    assert south.precedents.by_series[name] == north.precedents.by_series[name]
    assert bool(blip(run.south)["paged"]) != is_noise
    run.north.tell_focus(*[undo(verdict, run.world.now)] * is_noise)
    run.hand_off(run.south, run.north)
    assert north.verdicts.of(first["incident_id"]) is None
