"""A handoff in mid-stream, with all five services of one side killed at each of its steps.

python -m benchmarks.resilience.handoff [--side north]

Each round moves a room over a real leaf link, and compares its gaps with a twin's that stays.
"""

import argparse
import tempfile
import time
from pathlib import Path

from tests.harness.peers.linked import READINGS_PER_STEP, Pair, gaps_in, killer, twin_messages
from tests.harness.system import wait_for

# The first message of each kind and phase marks a step. The kill comes before it is delivered.
STEPS = [
    ("handover", "proposed"),
    ("receipt", "prepared"),
    ("handover", "sent"),
    ("receipt", "received"),
    ("handover", "received"),
    ("receipt", "integrated"),
    ("handover", "integrated"),
]
PAST_STEPS, LATER_STEPS = 320, 60


def one_round(pair, room, upset, trigger):
    """Returns how the handoff ended, and how many gaps each side found."""
    before, pending = pair.readings_judged(), [upset]
    pair.north.publish(twin_messages(room, range(PAST_STEPS)))
    wait_for(lambda: pair.readings_judged() == before + PAST_STEPS * READINGS_PER_STEP)

    def watch(payload):
        is_ours = payload["issued"] >= began
        if pending and is_ours and (payload["kind"], payload.get("phase")) == trigger:
            pending.pop()()

    began, pair.tap.watch = time.time(), watch
    handoff, step = pair.hand_off(f"plant/{room}"), PAST_STEPS
    while pending:
        pair.north.publish(twin_messages(room, [step]))
        step += 1
        time.sleep(0.02)
    pair.north.publish(twin_messages(room, range(step, step + LATER_STEPS)))
    wait_for(lambda: pair.phase(handoff) in ("integrated", "rolled_back"), 400)
    pair.tap.is_cut = False
    pair.north.publish(twin_messages(room, range(step + LATER_STEPS, step + 2 * LATER_STEPS)))
    total = before + (step + 2 * LATER_STEPS) * READINGS_PER_STEP
    wait_for(lambda: pair.readings_judged() >= total, 400)
    wait_for(lambda: all(side.get("/status")["ready"] for side in (pair.north, pair.south)), 400)
    assert pair.readings_judged() == total
    assert gaps_in(f"plant/{room}", pair.north, pair.south) == gaps_in(f"secret/{room}", pair.north)
    found = [len(gaps_in(f"plant/{room}", side)) for side in (pair.north, pair.south)]
    return pair.phase(handoff), found


def main(sides, folder):
    with Pair(folder, handoff_seconds=90) as pair:
        for side in sides:
            for number, step in enumerate(STEPS):
                outcome = one_round(pair, f"{side}{number}", killer(getattr(pair, side)), step)
                print(f"{side} killed at {step}: {outcome}; same gaps as the twin", flush=True)
        outcome = one_round(pair, "cut", lambda: setattr(pair.tap, "is_cut", True), STEPS[2])
        print(f"link cut at {STEPS[2]}: {outcome}; same gaps as the twin")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", choices=["north", "south"])
    side = parser.parse_args().side
    with tempfile.TemporaryDirectory() as scratch:
        main([side] if side else ["north", "south"], Path(scratch))
