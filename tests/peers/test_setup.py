"""Pairing from the command line, the shipped NATS configuration, and a deployment with no peers."""

import asyncio
import datetime as dt
import json
import os
import socket
import subprocess
import sys
from ipaddress import ip_address
from pathlib import Path

import nats
import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from typer.testing import CliRunner

from collective_ai.runtime.nats.layout import SERVICES
from collective_ai.runtime.settings import Settings, SettingsError
from collective_services.peers.io.keys import create_key
from collective_services.peers.io.worker import open_agent
from collective_services.tools.cli import app
from collective_services.tools.local.nats_server import find_nats_server
from tests.harness.system import Process, free_ports, wait_for

EXAMPLES = Path(__file__).parents[2] / "deploy/nats/peers"


def peers(*arguments):
    return CliRunner().invoke(app, ["peers", *map(str, arguments)])


def test_two_sites_pair_by_running_what_the_other_prints(tmp_path):
    configs = {name: tmp_path / name / "collective.toml" for name in ("north", "south")}
    printed = {}
    for name, config in configs.items():
        config.parent.mkdir()
        config.write_text("partitions = 2")
        printed[name] = peers("init", name, "--config", config).output.splitlines()[-1].split()[2:]
    assert not peers(*printed["south"], "--share", "plant", "--config", configs["north"]).exit_code
    assert not peers(*printed["north"], "--config", configs["south"]).exit_code

    north, south = (Settings.load(config) for config in configs.values())
    assert (north.partitions, north.peers.known["south"].share) == (2, ("plant",))
    assert north.peers.key_file.stat().st_mode & 0o777 == 0o600
    ((_, hello),) = open_agent(north).take_outbox(1e9)
    assert open_agent(south).receive(hello, 1e9) is None

    before = configs["north"].read_text()
    for mistake in (["init", "other"], printed["south"], printed["north"], ["pair", "west", "00"]):
        assert peers(*mistake, "--config", configs["north"]).exit_code == 1
    assert configs["north"].read_text() == before


def test_a_missing_key_is_named(tmp_path):
    known = {"south": {"public_key": "0" * 64}}
    settings = Settings(peers={"name": "north", "key_file": tmp_path / "gone", "known": known})
    with pytest.raises(SettingsError, match=r"cannot read peers\.key_file"):
        open_agent(settings)


def test_a_lone_deployment_loads_nothing_of_peers():
    services = ", ".join(f"collective_services.{name}.service" for name in SERVICES)
    code = f"import sys, collective_services.tools.local.serving, {services}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "learner.core" in loaded
    assert not [word for word in ("collective_services.peers", "regopy") if word in loaded]


def self_signed(folder):
    key, now = create_key(folder / "tls.key"), dt.datetime.now(dt.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=north"), dt.timedelta(days=1)
    addresses = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(addresses, False).sign(key, None)
    (folder / "tls.crt").write_bytes(certificate.public_bytes(Encoding.PEM))
    return folder / "tls.crt", folder / "tls.key"


def test_the_shipped_configuration_lets_only_peer_subjects_cross(tmp_path):
    north_port, (certificate, key) = free_ports(3), self_signed(tmp_path)
    ports, leaf = {"north": north_port, "south": north_port + 1}, f"127.0.0.1:{north_port + 2}"

    def server(name):
        values = {"CLIENT_LISTEN": f"127.0.0.1:{ports[name]}", "STORE_DIR": tmp_path / name}
        values |= {"LEAF_LISTEN": leaf, "NORTH_URL": f"tls://south:pw@{leaf}"}
        values |= {"CERT_FILE": certificate, "CA_FILE": certificate, "KEY_FILE": key}
        values |= {"COLLECTIVE_PASSWORD": "own", "SOUTH_PASSWORD": "pw"}
        variables = os.environ | {each: json.dumps(str(value)) for each, value in values.items()}
        command = [find_nats_server(), "-c", EXAMPLES / f"{name}.conf"]
        return Process(command, tmp_path / f"{name}.log", variables)

    async def crossing(sender, receiver):
        urls = (f"nats://collective:own@127.0.0.1:{ports[name]}" for name in (sender, receiver))
        async with await nats.connect(next(urls)) as near, await nats.connect(next(urls)) as far:
            heard = await far.subscribe(">")
            await far.flush()
            while not heard.pending_msgs:
                for subject in (
                    "readings.a.b",
                    "gaps.a.b",
                    f"collective.peers.{receiver}.{sender}",
                ):
                    await near.publish(subject, b"1")
                await asyncio.sleep(0.1)
            return (await heard.next_msg()).subject

    with server("north"), server("south"):
        for port in ports.values():
            wait_for(lambda p=port: socket.create_connection(("127.0.0.1", p)).close() or True)
        for sender, receiver in (("north", "south"), ("south", "north")):
            first = asyncio.run(asyncio.wait_for(crossing(sender, receiver), 20))
            assert first == f"collective.peers.{receiver}.{sender}"
