"""Two whole deployments on their own servers, with a leaf link that runs through a tap."""

import json
import os
import re
import select
import signal
import socket
import threading
from contextlib import ExitStack, suppress

import numpy as np

from collective_services.peers.io.keys import create_key
from collective_services.peers.protocol.envelope import public_hex
from collective_services.peers.protocol.link import LeafLink, leaf_configuration
from collective_services.tools.local.nats_config import FILE_STORE_BYTES
from tests.harness.peers.world import payload_of
from tests.harness.system import NatsServer, System, free_ports, wait_for
from tests.harness.timeline import START

ENVELOPE = re.compile(rb'\{"payloadType".*?\}\]\}')
CONFIG = """
partitions = 2
[rooms.">"]
silent_after_seconds = "never"
lessons = "notes"
[peers]
name = "{name}"
key_file = "{key_file}"
hello_seconds = 0.5
freshness_seconds = 3
handoff_seconds = {handoff_seconds}
[peers.known.{other}]
public_key = "{key}"
share = ["plant"]
take_rooms = ["plant"]
share_lessons = true
"""


class Tap:
    """Relays one TCP connection at a time. `watch` sees each peer message before it goes on."""

    def __init__(self, target_port):
        self.port, self._target = free_ports(), ("127.0.0.1", target_port)
        self.is_cut = self._is_closed = False
        self.watch = lambda payload: None
        self.streams = []  # the bytes of each direction of each connection
        self._server = socket.create_server(("127.0.0.1", self.port))
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def close(self):
        self._is_closed = True
        self._thread.join()
        self._server.close()

    @property
    def envelopes(self):
        return [found for stream in self.streams for found in ENVELOPE.findall(bytes(stream))]

    @property
    def subjects(self):
        said = (re.findall(rb"^[LH]MSG (\S+)", bytes(each), re.MULTILINE) for each in self.streams)
        return {subject.decode() for subjects in said for subject in subjects}

    def _serve(self):
        while not self._is_closed:
            if select.select([self._server], [], [], 0.1)[0]:
                near, _ = self._server.accept()
                with near, suppress(OSError), socket.create_connection(self._target) as far:
                    self._relay(near, far)

    def _relay(self, near, far):
        streams, seen = {near: bytearray(), far: bytearray()}, {near: 0, far: 0}
        self.streams += streams.values()
        while not self._is_closed and not self.is_cut:
            for source in select.select([near, far], [], [], 0.1)[0]:
                if not (data := source.recv(2**16)):
                    return
                streams[source] += data
                for found in list(ENVELOPE.finditer(bytes(streams[source]), seen[source])):
                    seen[source] = found.end()
                    self.watch(payload_of(found[0]))
                if not self.is_cut:
                    (far if source is near else near).sendall(data)


class Pair(ExitStack):
    """`north` and `south`, without refits, so that their gaps can be compared one for one."""

    def __init__(self, folder, handoff_seconds=60):
        super().__init__()
        self._folder, self._handoff_seconds = folder, handoff_seconds

    def __enter__(self):
        with ExitStack() as stack:
            folder, leaf_port = self._folder, free_ports()
            keys = {n: public_hex(create_key(folder / f"{n}.key")) for n in ("north", "south")}
            self.tap = Tap(leaf_port)
            stack.callback(self.tap.close)
            tapped = f"127.0.0.1:{self.tap.port}"
            for name, other, url in (("north", "south", None), ("south", "north", tapped)):
                leaves = leaf_configuration(
                    name, [LeafLink(other, "pw", url)], f"127.0.0.1:{leaf_port}"
                )
                # Or the dialler would learn the listener's own address, and go around the tap.
                leaves = leaves.replace('"listen"', f'"advertise": "{tapped}", "listen"')
                # The tap reads messages as they pass, and leaf links are compressed by default.
                leaves = leaves.replace('"listen"', '"compression": "off", "listen"')
                store = f'store_dir: "{folder / name}", max_file_store: {FILE_STORE_BYTES}'
                more = f"jetstream {{ {store}, domain: {name} }}\n{leaves}"
                server = stack.enter_context(NatsServer(folder / name, more))
                config = CONFIG.format(
                    name=name,
                    other=other,
                    key=keys[other],
                    key_file=folder / f"{name}.key",
                    handoff_seconds=self._handoff_seconds,
                )
                system = System(folder / name, "--no-refit", config=config, nats_url=server.url)
                setattr(self, name, stack.enter_context(system))
            self.wait_for_link(up=True)
            self.north.http.post("/peers/south/vouch", json={}).raise_for_status()
            self.push(stack.pop_all())
        return self

    def wait_for_link(self, up):
        for system in (self.north, self.south):
            wait_for(lambda s=system: s.get("/peers")["peers"][0]["up"] == up, what=f"link {up}")

    def hand_off(self, room):
        order = {"room": room, "peer": "south", "reason": "load_balance"}
        return self.north.http.post("/peers/handoffs", json=order).raise_for_status().json()["id"]

    def phase(self, handoff_id):
        return next(
            h["phase"] for h in self.north.get("/peers")["handoffs"] if h["id"] == handoff_id
        )

    def readings_judged(self):
        return sum(system.get("/status")["readings"] for system in (self.north, self.south))


def killer(system):
    """A function that kills all five services. Their supervisor then starts them again."""
    pids = [service["pid"] for service in system.get("/status")["services"]]
    return lambda: [os.kill(pid, signal.SIGKILL) for pid in pids]


def twin_messages(room, steps):
    """The same readings for `plant/ROOM`, which is shared, and `secret/ROOM`, which is not."""
    for step in steps:
        values = 50 + np.random.default_rng(step).normal(0, 1, (3, 2))
        if step >= 300 and step % 5 == 0:
            values.flat[step // 5 % 6] += step
        for site in ("plant", "secret"):
            batch = [
                {"room": f"pump{n}", "event_type": kind, "value": value, "ts": START + 10 * step}
                for n, pair in enumerate(values.tolist())
                for kind, value in zip(("heat", "flow"), pair, strict=True)
            ]
            yield f"readings.{site}.{room}", json.dumps(batch).encode()


READINGS_PER_STEP = 12


def gaps_in(room, *systems):
    """Without what follows from the name of the site."""
    gaps = [gap for system in systems for gap in system.stored("GAPS")]
    within = (gap for gap in gaps if gap["room"].startswith(room + "/"))
    plain = (gap | {"gap_id": None, "room": gap["room"].removeprefix(room)} for gap in within)
    return sorted(plain, key=lambda gap: (gap["ts"], gap["room"], gap["event_type"], gap["kind"]))
