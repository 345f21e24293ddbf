"""Open predictions go with their room."""

import copy
import random

from collective_ai.core.open_predictions import OpenPredictions
from collective_ai.core.statement import statement_of
from collective_ai.runtime.frames.frame import Frame, FrameBuilder, RowKind
from tests.peers.handoffs import NAMES, Run


def test_they_settle_at_the_peer_and_can_be_withdrawn_through_the_old_site():
    run = Run()
    due = run.world.now + 30

    def send(*statements):
        builder = FrameBuilder()
        for each in statements:
            builder.add(NAMES[2], run.world.now, statement_of(each), RowKind.PREDICTION)
        run.north.feed(builder.build())

    point = {"lower": 40, "upper": 60, "confidence": 0.9, "due": due, "context": {"why": "trend"}}
    send(point | {"predictor": "a"}, point | {"predictor": "b"})
    run.hand_off(run.north, run.south)
    send({"withdraw": True, "predictor": "b"}, point | {"predictor": "c", "in_curve": True})
    run.world.turns(20, 1)
    run.north.feed(Frame.of(NAMES, 2, due, [50.0]))
    run.world.turns(3, 1)
    told = [(e["predictor"], e["hit"], e["context"]) for e in run.south.published("OUTCOMES")]
    assert told == [(predictor, True, {"why": "trend"}) for predictor in "ac"]
    assert run.north.published("OUTCOMES") == []


def test_a_series_with_more_than_fit_one_message_arrives_whole():
    run, builder, rng = Run(), FrameBuilder(), random.Random(0)
    for number in range(300):
        point = {"predicted_value": 1, "confidence": 1, "predictor": f"agent{number % 100}"}
        point |= {"due": run.world.now + 1000 + number // 100} if number >= 100 else {}
        point |= {"horizon_seconds": 1000, "context": {"notes": rng.randbytes(2000).hex()}}
        builder.add(NAMES[2], run.world.now, statement_of(point), RowKind.PREDICTION)
    run.north.feed(builder.build())

    def held(peer):
        found = [each.core.table.notes.get(NAMES[2]) for each in peer.comparators]
        return copy.deepcopy(next(filter(None, found))["predictions"])

    before = held(run.north)
    run.hand_off(run.north, run.south)
    run.world.turns(20, 1)
    assert run.handoff.problem is None, run.handoff.problem
    after = held(run.south)
    for each in (*OpenPredictions(before), *OpenPredictions(after)):
        del each["deadline"]  # The wait starts again.
    assert after == before and len(after["timed"]) == 200
