"""Runs the stored site, and keeps its data folder and a backup as the current format's fixture.

    python -m tests.resilience.write_site

A released format's fixture is written by that release, with its own nats-server:

    python -m tests.resilience.write_site --format 1 --release PATH/TO/ITS/.venv/bin
"""

import argparse
import os
import signal
import struct
import tarfile
import tempfile
from contextlib import ExitStack
from pathlib import Path

import httpx

from collective_ai.runtime.state.migrations import STATE_FORMAT
from collective_services.peers.io.keys import create_key
from collective_services.peers.protocol.envelope import public_hex
from tests.harness import system as harness
from tests.harness.system import System, free_ports, stored, wait_for
from tests.resilience import fingerprint
from tests.resilience import stored_site as site

TEN_YEARS_SECONDS = 10 * 365 * 86_400
PACKED = "collective.input.packed"


def start_sites(stack, folder, nats_program):
    for name in ("north", "south"):
        (folder / f"{name}.pub").write_text(public_hex(create_key(folder / f"{name}.key")))
    address, sites = f"127.0.0.1:{free_ports()}", []
    for name in ("north", "south"):
        data = folder / ("data" if name == "north" else "south-data")
        server = stack.enter_context(site.server(data, name, address, nats_program))
        system = System(folder / name, config=site.config(folder, name), nats_url=server.url)
        sites.append(stack.enter_context(system))
    return sites


def post(system, path, **body):
    return system.http.post(path, json=body).raise_for_status().json()


def paged(system, room):
    return wait_for(lambda: system.get("/queue", room=room, paged=True)["incidents"], 30, room)[0]


def fill(north, south):
    """Everything that the backup holds."""
    always = {"starts": "2023-12-31T00:00:00Z", "duration_seconds": 86_399, "repeat": "daily"}
    post(north, "/silences", room="muted", **always)
    north.publish(site.history())
    annex = site.message(site.HANDED_OVER, {"level": site.LEVELS[: site.TANK_READINGS]})
    south.publish([annex, site.message(site.HANDED_OVER, {"heat": site.faulty(site.READINGS)})])
    prediction = {"predicted_value": 0, "confidence": 0.9, "horizon_seconds": TEN_YEARS_SECONDS}
    north.publish([("predictions.oven.heat", prediction | {"ts": site.START})])
    for system, room in ((north, site.TANK["room"]), (south, site.HANDED_OVER)):
        series = site.TANK | {"room": room}
        wait_for(lambda s=system, q=series: s.get("/models", **q)["active_version"], 60, "a model")
        post(system, "/peers/offers", **series)
    wait_for(lambda: len(north.get("/peers/offers")["offers"]) == 2, 60, "both offers")
    wait_for(lambda: north.get("/history/groups", kind="coalition")["groups"], 60, "a coalition")
    paged(north, "boiler"), paged(south, site.HANDED_OVER)
    incident_id = paged(north, "pumps")["incident_id"]
    post(north, f"/incidents/{incident_id}/acknowledge", **site.ACKNOWLEDGEMENT)
    post(north, "/peers/south/vouch")
    post(south, "/peers/north/vouch")


def packed_reading(system):
    """One reading, as HTTP ingest stores it."""
    point = {"timeUnixNano": str(site.START * 10**9), "asDouble": 1.5}
    metrics = [{"name": "packed", "gauge": {"dataPoints": [point]}}]
    body = {"resourceMetrics": [{"scopeMetrics": [{"metrics": metrics}]}]}
    httpx.post(f"{system.sensor_url}/v1/metrics", json=body).raise_for_status()
    return stored(system.nats_url, "READINGS", PACKED)[-1].data


def leave_unread_entries(north, south):
    """Stop the services from the last to the first, and send more after each.

    Those that are killed have no checkpoint since the backup, so the handoff is unread too.
    """
    post(south, "/peers/handoffs", room=site.HANDED_OVER, peer="north", reason="load_balance")
    paged(north, site.HANDED_OVER)
    wait_for(lambda: north.get("/models", room=site.HANDED_OVER, event_type="level")["versions"])
    pids = {each["name"]: each["pid"] for each in north.get("/status")["services"]}
    north.process.send_signal(signal.SIGSTOP)  # or it would start them again

    def stop(name, number):
        os.kill(pids[name], number)
        state = Path(f"/proc/{pids[name]}/stat")
        wait_for(lambda: state.read_text().rpartition(") ")[2].startswith("Z"))

    def send(log):
        north.publish([site.message(site.UNREAD[log], {"flow": [site.SPIKE]}, site.READINGS)])
        if log != "READINGS":
            wait_for(lambda: holds(log, struct.pack("d", site.SPIKE), site.UNREAD[log]), 30, log)
        if room := site.UNREAD_COMMANDS.get(log):
            post(north, "/retirements", room=room)
            wait_for(lambda: holds(log, b'"retire"', room), 30, f"a command in {log}")

    def holds(log, content, room):
        payloads = (message.data for message in stored(north.nats_url, log))
        return any(content in each and room.encode() in each for each in payloads)

    stop("learner", signal.SIGTERM)
    stop("comparator", signal.SIGKILL)
    send("PREDICTED_0")
    stop("predictor", signal.SIGKILL)
    send("FRAMES_0")
    stop("sensor", signal.SIGTERM)
    send("READINGS")
    north.publish([(PACKED, packed_reading(south))])
    post(north, "/silences", room="elsewhere", duration_seconds=3600, repeat="weekly")
    stop("focus", signal.SIGKILL)
    north.stop(signal.SIGKILL)


def write_site(stored_format, nats_program=None):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with ExitStack() as stack:
            north, south = start_sites(stack, folder, nats_program)
            fill(north, south)
            taken = north.collective("backup", folder / "backup", "--config", north.config)
            assert taken.returncode == 0, taken.stderr
            leave_unread_entries(north, south)
        kept = ["north.key", "south.pub", "backup", "data/jetstream"]
        if not nats_program:
            (folder / fingerprint.COPY).write_text(fingerprint.file_of(stored_format).read_text())
            kept.append(fingerprint.COPY)
        with tarfile.open(site.archive_of(stored_format), "w:xz", preset=9) as archive:
            for name in kept:
                archive.add(folder / name, name, filter=_anonymous)


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", type=int, default=STATE_FORMAT)
    parser.add_argument("--release", type=Path, help="the folder of its programs")
    options = parser.parse_args()
    if options.release:
        harness.COLLECTIVE[:] = [str(options.release / "collective")]
        os.environ.pop("PYTHONPATH", None)
        write_site(options.format, options.release / "nats-server")
    else:
        fingerprint.require_unreleased(options.format)
        write_site(STATE_FORMAT)


if __name__ == "__main__":
    main()
