"""Writes the backup that stands for the present stored format.

    python -m tests.resilience.stored_format

Run it when STATE_FORMAT goes up. The backup of a format that has been released is never made anew.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from collective_ai.runtime.state.migrations import STATE_FORMAT
from tests.harness.system import System, wait_for

PARTITIONS = 1
START, STEP_SECONDS = 1_767_571_200, 10
TANK = {"room": "plant/tank", "event_type": "level"}
PUMP = {"room": "works/pump", "event_type": "temperature"}
_NOISE = np.random.default_rng(0).normal(0, 0.3, 1500)
LEVELS = (20 * (np.arange(1500) % 37 / 37) + _NOISE).round(2).tolist()  # a cycle, to be learned
TEMPERATURES = (60 + _NOISE[:320] + 35 * (np.arange(320) >= 300)).round(2).tolist()  # a fault
ACKNOWLEDGEMENT = {"by": "ada", "comment": "on my way"}


def backup_of(stored_format):
    return Path(__file__).parent / f"format-{stored_format}"


def readings(series, values, first=0):
    rows = [
        {series["event_type"]: value, "ts": START + STEP_SECONDS * step}
        for step, value in enumerate(values, first)
    ]
    return "readings." + series["room"].replace("/", "."), rows


def main():
    with (
        tempfile.TemporaryDirectory() as scratch,
        System(Path(scratch), config=f"partitions = {PARTITIONS}") as system,
    ):
        system.publish([readings(TANK, LEVELS), readings(PUMP, TEMPERATURES)])
        wait_for(lambda: system.get("/models", **TANK)["active_version"])
        wait_for(lambda: system.stored("MODELS"))
        [paged] = wait_for(lambda: system.get("/queue", room="works", paged=True)["incidents"])
        path = f"/incidents/{paged['incident_id']}/acknowledge"
        system.http.post(path, json=ACKNOWLEDGEMENT).raise_for_status()
        taken = system.collective("backup", Path(scratch, "backup"), "--config", system.config)
        assert taken.returncode == 0, taken.stderr
        shutil.rmtree(backup_of(STATE_FORMAT), ignore_errors=True)
        shutil.copytree(Path(scratch, "backup"), backup_of(STATE_FORMAT))


if __name__ == "__main__":
    main()
