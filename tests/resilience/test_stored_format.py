"""Every stored format opens in this release."""

import json

import pytest

from collective_ai.runtime.state.migrations import STATE_FORMAT, Incompatible
from collective_services.tools.backup.folder import MANIFEST, verified_manifest
from tests.harness.system import System, restore, wait_for
from tests.resilience import stored_format as saved


@pytest.mark.parametrize("stored_format", [1])
def test_a_stored_format_is_restored_and_carries_on(tmp_path, stored_format):
    config = f"partitions = {saved.PARTITIONS}"
    restored = restore(saved.backup_of(stored_format), tmp_path, config)
    assert restored.returncode == 0, restored.stderr
    with System(tmp_path, "--no-refit", config=config) as system:
        count = len(saved.LEVELS) + len(saved.TEMPERATURES)
        assert system.get("/status")["readings"] == count
        assert system.get("/series/history", **saved.TANK, points=2000)["actual"] == saved.LEVELS

        active = system.get("/models", **saved.TANK)["active_version"]
        assert (
            system.stored("MODELS", "models.plant.tank.level")[-1]["active_version"] == active > 0
        )
        ahead = system.get("/forecast", **saved.TANK, horizon_seconds=20 * saved.STEP_SECONDS)
        assert ahead["predicted"] == pytest.approx(saved.LEVELS[-1 + 20 - 37], abs=1.5)

        [incident] = system.get("/queue", room="works")["incidents"]
        [action] = system.get("/actions")["actions"]
        assert incident["paged"]
        assert incident["acknowledged"]
        assert (saved.ACKNOWLEDGEMENT | {"incident_id": incident["incident_id"]}).items() <= (
            action.items()
        )

        # A series that had lost its state could not tell that its first reading is wild.
        system.publish([saved.readings(saved.TANK, [500.0], first=len(saved.LEVELS))])
        wait_for(lambda: system.get("/status")["readings"] > count)
        assert system.stored("GAPS", "gaps.plant.tank.level")[-1]["actual"] == 500


def test_a_newer_format_is_refused_by_name(tmp_path):
    (tmp_path / MANIFEST).write_text(json.dumps({"format": STATE_FORMAT + 1}))
    with pytest.raises(Incompatible, match=f"has format {STATE_FORMAT + 1}"):
        verified_manifest(tmp_path)
