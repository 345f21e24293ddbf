"""A disk that fills and is freed, as a small tmpfs in a mount namespace of the test's own."""

import asyncio
import os
import subprocess
from contextlib import suppress
from pathlib import Path

import nats
import pytest

from collective_ai.runtime.nats.tasks import retry_forever
from tests.harness import system as harness
from tests.harness.programs import ROOT
from tests.harness.system import NatsServer, Process, System, free_ports, wait_for

CHECKS = ["busybox", "sh", ROOT / "deploy" / "nats" / "checks.sh"]


class SmallDisk:
    """`folder` is on the small disk for commands that start with `enter`."""

    def __init__(self, folder):
        folder.mkdir(parents=True)
        script = 'mount -t tmpfs -o size=100m none "$0" && touch "$0/mounted" && exec sleep 600'
        self.owner = Process(["unshare", "-rm", "sh", "-c", script, folder], os.devnull)
        pid = self.owner.process.pid
        self.enter = ["nsenter", f"--target={pid}", "--user", "--mount", "--preserve-credentials"]
        self._inside = Path(f"/proc/{pid}/root{folder}")
        wait_for((self._inside / "mounted").exists, 10)

    def fill(self):
        with suppress(OSError), (self._inside / "filler").open("wb", buffering=0) as file:
            while True:
                file.write(bytes(2**20))

    def free(self):
        (self._inside / "filler").unlink()


@pytest.fixture
def disk(tmp_path):
    disk = SmallDisk(tmp_path / "data")
    with disk.owner:
        yield disk


def test_status_names_a_full_disk_and_the_system_recovers_by_itself(tmp_path, disk, monkeypatch):
    monkeypatch.setattr(harness, "COLLECTIVE", [*disk.enter, *harness.COLLECTIVE])
    with System(tmp_path, "--no-refit", config="partitions = 1") as system:
        system.publish(("readings.a.b", number) for number in range(100))
        system.wait_for_readings(100)
        disk.fill()
        with pytest.raises(TimeoutError):
            asyncio.run(store(system.nats_url))
        wait_for(lambda: "no space left on device" in str(system.get("/status")["warnings"]), 30)
        assert not system.get("/status")["ready"]
        disk.free()
        wait_for(lambda: system.get("/status")["ready"], 60)
        system.publish(("readings.a.b", number) for number in range(100))
        system.wait_for_readings(200)
        assert system.get("/status")["readings"] == 200


async def store(url, stream=None):
    async with await nats.connect(url) as client:
        if stream:
            await client.jetstream(timeout=1).add_stream(name=stream, subjects=["readings.>"])
        await client.jetstream().publish("readings.a.large", bytes(100_000), timeout=1)


def test_the_shipped_check_asks_for_a_restart_only_when_it_would_help(tmp_path, disk):
    port, folder = free_ports(2), tmp_path / "data"
    options = ["-js", "-sd", folder, "-a", "127.0.0.1", "-p", port, "-m", port + 1]
    url = f"nats://127.0.0.1:{port}"

    def passes():
        command = [*disk.enter, *CHECKS, "writes", folder, str(port + 1)]
        return subprocess.run(command).returncode == 0

    with Process([*disk.enter, harness.find_nats_server(), *options], tmp_path / "nats.log"):
        harness.wait_for_port(port)
        asyncio.run(store(url, "READINGS"))
        assert passes()
        disk.fill()
        with pytest.raises(TimeoutError):
            asyncio.run(store(url))
        assert passes()
        disk.free()
        assert not passes()


def test_the_shipped_check_refuses_the_data_of_the_other_kind_of_server(tmp_path):
    account = "accounts { COLLECTIVE { jetstream: enabled, users: [{user: a, password: a}] } }\n"
    first = free_ports(2)
    routes = [f"nats://127.0.0.1:{port}" for port in (first, first + 1)]

    def server(name, more=""):
        return NatsServer(tmp_path / name, f"{account}no_auth_user: a\n{more}")

    def member(number):
        listen = f"127.0.0.1:{first + number}"
        return server(
            f"member{number}", f"cluster {{ name: c, listen: {listen}, routes: {routes} }}"
        )

    def passes(name, servers):
        return subprocess.run([*CHECKS, "layout", tmp_path / name, str(servers)]).returncode == 0

    assert [passes("new", servers) for servers in (1, 3)] == [True, True]
    with server("single") as single:
        asyncio.run(store(single.url, "READINGS"))
    assert [passes("single", servers) for servers in (1, 3)] == [True, False]
    with member(0) as one, member(1):
        asyncio.run(asyncio.wait_for(retry_forever(lambda: store(one.url, "READINGS")), 60))
    [name] = {path.parts[-5] for path in tmp_path.glob("member*/jetstream/COLLECTIVE/streams/R*")}
    assert [passes(name, servers) for servers in (1, 3)] == [False, True]
