"""A running system finds the gaps that a replay finds, however the readings are sent."""

import json

import numpy as np
import pytest

from collective_ai.runtime.times import iso
from tests.harness.system import System
from tests.harness.timeline import START

ROWS = 1500


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    with System(tmp_path_factory.mktemp("live"), "--no-refit") as running:
        yield running


def machine_rows():
    rng = np.random.default_rng(3)
    heat = 60 + 5 * np.sin(np.arange(ROWS) * 2 * np.pi / 48) + rng.normal(0, 0.3, ROWS)
    heat[[700, 1300]] += 20
    heat[1000] = np.inf
    made = np.cumsum(rng.poisson(50, ROWS) * np.where(np.arange(ROWS) // 20 == 60, 8, 1))
    states = ["fault" if row == 1400 else ["idle", "on"][row // 30 % 2] for row in range(ROWS)]
    return [
        {
            "ts": iso(START + 1800.25 * row),
            "heat": heat[row],
            "made": int(made[row]),
            "state": state,
        }
        for row, state in enumerate(states)
    ]


def comparable(gaps, room):
    kept = (gap for gap in gaps if gap["room"] == room and gap["kind"] != "silent")
    return [{key: gap[key] for key in gap.keys() - {"room", "gap_id"}} for gap in kept]


def test_single_messages_batches_and_publish_all_agree_with_replay(system, tmp_path):
    rows, path = machine_rows(), tmp_path / "machine.csv"
    lines = [rows[0].keys(), *(map(str, row.values()) for row in rows)]
    path.write_text("".join(",".join(cells) + "\n" for cells in lines))
    readings = [
        {"event_type": key, "value": value, "ts": row["ts"]}
        for row in rows
        for key, value in row.items()
        if key != "ts"
    ]
    system.publish((f"readings.singly.{each['event_type']}", each) for each in readings)
    system.publish(("readings.batched", readings[n : n + 1000]) for n in range(0, 3 * ROWS, 1000))
    assert (
        system.collective("publish", path, "--room", "sent").stdout == "Published 4,500 readings.\n"
    )
    system.collective("replay", path, "--no-refit", "--gaps", tmp_path / "gaps.jsonl")
    system.wait_for_readings(3 * len(readings))

    replayed = map(json.loads, (tmp_path / "gaps.jsonl").read_text().splitlines())
    expected, live = comparable(replayed, "replay/machine"), system.stored("GAPS")
    assert {gap["event_type"] for gap in expected} == {"heat", "made", "state"}
    for room in ("singly", "batched", "sent"):
        assert comparable(live, room) == expected


def test_publish_says_what_it_cannot_send(system, tmp_path):
    path = tmp_path / "ahead.csv"
    path.write_text("time,flow\n2190-01-01,1\n")
    assert "in the future" in system.collective("publish", path, "--room", "ahead").stderr
    refused = system.collective("publish", path, "--room", "a/../b")
    assert (refused.returncode, "segment" in refused.stderr) == (1, True)
