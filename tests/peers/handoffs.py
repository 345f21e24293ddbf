"""Two peers, and a room whose readings have faults before, during and after its handoff."""

import functools

import numpy as np

from collective_ai.runtime.frames.frame import Frame, FrameBuilder, RowKind
from collective_ai.runtime.names import series_name
from tests.harness.peers.world import World
from tests.harness.timeline import START

ROOM = "plant/line1"
NAMES = [
    series_name(room, event_type)
    for room in ("plant/line1/pump", "plant/line1/fan", "plant/line1", "plant/line10", "secret")
    for event_type in ("heat", "flow")
]
PAST_STEPS, STEPS, SECONDS = 600, 30, 2
BEGINS_AT = 4


@functools.cache
def values():
    """Noise, with a fault that is open at the handoff and a spike somewhere at every step."""
    grid = 50 + np.random.default_rng(1).normal(0, 1, (PAST_STEPS + STEPS, len(NAMES)))
    grid[PAST_STEPS - 10 : PAST_STEPS + 25, 0] += 60
    for step in range(STEPS):
        grid[PAST_STEPS + step, 1 + step % (5 if step < 15 else 9)] += 40 + 10 * step
    grid[PAST_STEPS + 9, 3] = np.nan
    return grid


class Run:
    def __init__(self, **settings):
        self.world = World("north", "south", **{"partitions": 2, **settings})
        self.north, self.south = self.world
        self.world.turns(3, 0)  # They exchange hellos.
        self.north.operate("vouch", peer="south", held_up=True, context="handoffs", reason="test")
        times = START + SECONDS * np.arange(1 - PAST_STEPS, 1).repeat(len(NAMES))
        series = np.tile(range(len(NAMES)), PAST_STEPS)
        self.north.feed(Frame.of(NAMES, series, times, values()[:PAST_STEPS].ravel()))

    def play(self, at_each_step=lambda step: None, hands_off=True):
        for step in range(STEPS):
            if hands_off and step == BEGINS_AT:
                self.begin()
            at_each_step(step)
            now, builder = self.world.now + SECONDS, FrameBuilder()
            for name, value in zip(NAMES, values()[PAST_STEPS + step], strict=True):
                builder.add(name, now, value)
            if step % 15 == 0:
                expected = {"predicted_value": 5.0, "confidence": 0.9, "horizon_seconds": 30.0}
                builder.add(NAMES[2], now, expected, RowKind.PREDICTION)
            self.north.feed(builder.build())
            self.world.turns(1, SECONDS)
        self.world.mend()
        self.world.turns(4, 1)
        return self

    def begin(self, room=ROOM, sender=None, peer="south"):
        sender = sender or self.north
        return sender.operate("hand_off", room=room, peer=peer, reason="pause", context={})

    def hand_off(self, sender, receiver):
        self.begin(sender=sender, peer=receiver.name)
        self.world.turns(10, 1)

    @property
    def gaps(self):
        found = [gap for peer in self.world for gap in peer.published("GAPS")]
        return sorted(found, key=lambda gap: (gap["ts"], gap["gap_id"]))

    @property
    def phases(self):
        return [each.phase for peer in self.world for each in peer.local.state.handoffs.values()]

    @property
    def handoff(self):
        return list(self.north.local.state.handoffs.values())[-1]

    def readings_judged(self):
        return sum(c.core.table.totals["readings"] for peer in self.world for c in peer.comparators)


@functools.cache
def calm_gaps():
    gaps = Run().play(hands_off=False).gaps
    assert len({gap["ts"] for gap in gaps if gap["room"].startswith(ROOM + "/")}) > 12
    return gaps


def assert_nothing_was_missed(run):
    assert run.gaps == calm_gaps()
    assert run.readings_judged() == values().size
