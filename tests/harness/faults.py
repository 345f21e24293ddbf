"""A seeded run of faults against real processes, and the promises that must hold after it."""

import asyncio
import itertools
import random
import signal
import threading
import time
import uuid
from collections import Counter
from contextlib import suppress

import nats
import numpy as np
import orjson

from collective_ai.runtime.nats.layout import SERVICES
from tests.harness.system import wait_for

SITES, ROOMS, EVENT_TYPES = 10, 5, 4
SERIES = SITES * ROOMS * EVENT_TYPES
CADENCE_SECONDS, START = 60, 1_750_000_000
# Small logs bring a checkpoint and a trim every few thousand readings.
SMALL_LOGS = {"storage__log_bytes": 12 * 2**20, "storage__results_bytes": 2 * 2**20}
PAUSE_SECONDS = 7  # well past a lease


def messages(rounds, seed):
    """A batch per site and round. Series have spikes, shifts, and a job every 47 minutes."""
    noise = np.random.default_rng(seed)
    steps = np.arange(rounds)[:, None]
    values = (
        50 + noise.normal(0, 1, (rounds, SERIES)) + 25 * (noise.random((rounds, SERIES)) < 1e-3)
    )
    values += 15 * np.cumsum(noise.random((rounds, SERIES)) < 2e-4, axis=0)
    values[:, ::10] += 20 * (steps % 47 == 0)
    names = list(itertools.product(range(ROOMS), range(EVENT_TYPES)))
    for step, row in enumerate(values.round(3).reshape(rounds, SITES, -1).tolist()):
        ts = START + step * CADENCE_SECONDS
        for site, readings in enumerate(row):
            batch = [
                {"room": f"unit{room}", "event_type": f"e{kind}", "value": value, "ts": ts}
                for (room, kind), value in zip(names, readings, strict=True)
            ]
            yield f"readings.site{site}", orjson.dumps(batch)


def publish_surely(url, pending, may_send=lambda _: True):
    """Each message until it is acknowledged. `may_send(number)` sets the pace."""

    async def ignore(_):
        pass

    async def send():
        options = {"max_reconnect_attempts": -1, "reconnect_time_wait": 0.2, "error_cb": ignore}
        run = uuid.uuid4().hex
        client = await nats.connect(url.split(","), **options)
        for number, (subject, payload) in enumerate(pending):
            while not may_send(number):
                await asyncio.sleep(0.01)
            while True:
                with suppress(nats.errors.Error):
                    if client.is_connected:
                        once = {"Nats-Msg-Id": f"{run}-{number}"}
                        await client.jetstream().publish(subject, payload, 2, headers=once)
                        break
                await asyncio.sleep(0.1)
        await client.close()

    asyncio.run(send())


class Faults:
    def __init__(self, deployment, seed):
        self.done = Counter()
        self._deployment, self._random = deployment, random.Random(seed)
        self._paused = {}

    def plan(self, count):
        """Every kind of fault for every service, in a seeded order, again and again."""
        kinds = (self.kill, self.pause, self.add_or_remove)
        every = [*itertools.product(kinds, SERVICES), *[(self.kill_server, None)] * 2]
        planned = []
        while len(planned) < count:
            planned += self._random.sample(every, len(every))
        return planned[:count]

    def kill(self, name):
        replica = self._random.choice(self._deployment.named(name))
        replica.stop(signal.SIGKILL)
        replica.start()
        self.done["kill"] += 1

    def pause(self, name):
        replica = self._random.choice(self._deployment.named(name))
        replica.process.send_signal(signal.SIGSTOP)
        self._paused[replica.process] = time.monotonic() + PAUSE_SECONDS
        self.done["pause"] += 1

    def add_or_remove(self, name):
        replicas = self._deployment.named(name)
        if len(replicas) < self._random.choice((2, 3)):
            self._deployment.add(name)
            self.done["add"] += 1
        else:
            self._deployment.remove(self._random.choice(replicas))
            self.done["remove"] += 1

    def kill_server(self, _=None, down_seconds=1.0):
        """In a cluster, the one that leads the input stream."""
        servers = self._deployment.servers
        server = wait_for(self._leader) if len(servers) > 1 else servers[0]
        server.stop(signal.SIGKILL)
        self.rest(down_seconds)
        server.start()
        self.done["server"] += 1

    def outage(self, seconds):
        """Focus dies with output unsaved, and stays away past the server's duplicate window."""
        for replica in self._deployment.named("focus"):
            self._deployment.remove(replica, signal.SIGKILL)
        self.kill_server(down_seconds=seconds)
        self._deployment.add("focus")
        self.done["outage"] += 1

    def rest(self, seconds):
        """Meanwhile, wakes the paused. No replica may die of its own accord."""
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            for process, wake_at in list(self._paused.items()):
                if wake_at < time.monotonic():
                    process.send_signal(signal.SIGCONT)
                    del self._paused[process]
            for replica in self._deployment.replicas:
                status = replica.process.poll()
                assert status is None, f"status {status}: {replica.log.read_text()[-3000:]}"
            time.sleep(0.05)

    def wake_all(self):
        while self._paused:
            self.rest(0.1)

    def _leader(self):
        with suppress(nats.errors.Error, TimeoutError):
            leader = self._deployment.api("STREAM.INFO.READINGS").get("cluster", {}).get("leader")
            return next((s for s in self._deployment.servers if leader == f"server-{s.port}"), None)


def run_with_faults(deployment, pending, faults, plan, seconds_between):
    """Publishes `pending` evenly over the planned faults."""
    began, finished = time.monotonic(), 0

    def may_send(number):
        within = min(1, (time.monotonic() - began) / seconds_between)
        return number / len(pending) * len(plan) <= finished + within

    arguments = (deployment.nats_url, pending, may_send)
    publisher = threading.Thread(target=publish_surely, args=arguments, daemon=True)
    publisher.start()
    for fault, target in plan:
        faults.rest(seconds_between)
        fault(target)
        began, finished = time.monotonic(), finished + 1
    faults.wake_all()
    while publisher.is_alive():
        faults.rest(0.1)


def judged_gaps(deployment):
    """Silence depends on the clock, so it is left out."""
    gaps = (gap for gap in deployment.stored("GAPS") if gap["kind"] != "silent")
    return sorted(gaps, key=lambda gap: (gap["ts"], gap["gap_id"]))


def check_promises(deployment, readings):
    """Returns counts of what was checked."""
    deployment.wait_for_readings(readings)
    assert deployment.status()["readings"] == readings
    lost = [warning for warning in deployment.status()["warnings"] if "before" in warning]
    assert not [warning for warning in lost if "learner" not in warning]
    # A shard outlives an exception, so only its log tells of one.
    assert not [log for log in deployment.folder.glob("*.log") if " is stuck" in log.read_text()]
    gap_ids = Counter(gap["gap_id"] for gap in deployment.stored("GAPS"))
    assert max(gap_ids.values()) == 1

    def memberships():
        changes = deployment.stored("INCIDENTS")
        joined = Counter(gap_id for change in changes for gap_id in change["new_gap_ids"])
        return (changes, joined) if gap_ids.keys() <= joined.keys() else None

    changes, joined = wait_for(memberships, 60, "every gap to be in an incident")
    assert max(joined.values()) == 1
    pages = Counter(change["incident_id"] for change in changes if change["change"] == "paged")
    assert max(pages.values()) == 1
    versions = Counter(
        (model["room"], model["event_type"], model["version"], model["decision"])
        for model in deployment.stored("MODELS")
    )
    assert max(versions.values(), default=1) == 1
    return {"gaps": len(gap_ids), "pages": len(pages), "model versions": len(versions)}
