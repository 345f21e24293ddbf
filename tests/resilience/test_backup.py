import asyncio
import threading

from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.settings import Settings
from collective_services.tools.backup import create
from collective_services.tools.backup.folder import read_state, state_file, verified_manifest
from tests.harness import faults as seeded
from tests.harness.system import System, restore, wait_for

ROUNDS = 600


def test_a_backup_under_load_carries_on_with_other_partitions(tmp_path):
    pending, readings = list(seeded.messages(ROUNDS, seed=5)), ROUNDS * seeded.SERIES
    half, may_finish = len(pending) // 2, threading.Event()
    with System(tmp_path / "first", "--no-refit") as first:
        first.http.post("/tunings", json={"room": "later", "sensitivity": 0.01}).raise_for_status()
        seeded.publish_surely(first.nats_url, pending[:half])

        def may_send(number):
            return may_finish.wait(0.005) or number < half // 2

        publisher = threading.Thread(
            target=seeded.publish_surely, args=(first.nats_url, pending[half:], may_send)
        )
        publisher.start()
        taken = first.collective("backup", tmp_path / "backup")
        may_finish.set()
        publisher.join()
        assert taken.returncode == 0, taken.stderr
        first.wait_for_readings(readings)
        expected = seeded.judged_gaps(first)

    restored = restore(tmp_path / "backup", tmp_path / "second", "partitions = 3")
    assert restored.returncode == 0, restored.stderr
    assert "overwrites nothing" in restore(tmp_path / "backup", tmp_path / "second").stderr
    with System(tmp_path / "second", "--no-refit", config="partitions = 3") as second:
        sent = second.get("/status")["readings"] * len(pending) // readings
        assert half <= sent < len(pending)
        seeded.publish_surely(second.nats_url, pending[sent:])
        second.wait_for_readings(readings)
        assert seeded.judged_gaps(second) == expected
        assert second.get("/status")["readings"] == readings

        spiky = [{"value": n % 7 + 30 * (n == 300), "ts": 1.7e9 + 60 * n} for n in range(310)]
        second.publish([(f"readings.{room}.heat", spiky) for room in ("later", "untuned")])
        second.wait_for_readings(readings + 2 * len(spiky))
        assert [bool(second.get("/gaps", room=r)["gaps"]) for r in ("later", "untuned")] == [0, 1]


def test_a_backup_with_fewer_partitions_than_the_system_is_refused(shared_system, tmp_path):
    (config := tmp_path / "fewer.toml").write_text("partitions = 2")
    taken = shared_system.collective("backup", tmp_path / "backup", "--config", config)
    assert taken.returncode == 1
    assert "comparator.2, which these settings lack" in taken.stderr
    assert not (tmp_path / "backup").exists()


def test_a_restore_into_a_folder_never_goes_to_a_server_in_the_settings(tmp_path, nats_server):
    restored = restore(tmp_path / "backup", tmp_path, f"[nats]\nurl = '{nats_server.url}'")
    assert "not both" in restored.stderr


async def test_an_action_during_a_backup_is_in_it_with_its_command(
    shared_system, tmp_path, monkeypatch
):
    pause = create._Backup._pause

    async def act_once_the_comparators_have_paused(backup, shard):
        if shard.service == "focus":
            action = {"room": "retired-meanwhile"}
            shared_system.http.post("/retirements", json=action).raise_for_status()
            await asyncio.sleep(0.5)  # in which focus would send the command
        await pause(backup, shard)

    monkeypatch.setattr(create._Backup, "_pause", act_once_the_comparators_have_paused)
    bus = Bus(Settings.load(nats__url=shared_system.nats_url))
    await bus.connect("backup")
    await create.create_backup(bus, folder := tmp_path / "backup")
    await bus.client.close()
    parts = verified_manifest(folder)["shards"]["focus.0"]["parts"]
    focus = read_state(state_file(folder, "focus.0"), parts)
    assert b"retired-meanwhile" in focus["rules"]
    assert b"retired-meanwhile" in focus["outbox"]
    wait_for(lambda: not any(shared_system.get("/status")["undelivered"].values()), 10)
