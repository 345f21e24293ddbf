"""A real server, with a short queue, that a burst of plain publishes overruns."""

import socket

import httpx

from tests.harness.system import NatsServer, System, stored, wait_for

BURST = b"PUB readings.plant.pump.flow 1\r\n1\r\n" * 20_000


def test_an_overrun_is_a_warning_and_counts_as_lost(tmp_path):
    with (
        NatsServer(tmp_path / "nats", queue="max_buffered_msgs: 10") as server,
        System(tmp_path, "--no-refit", nats_url=server.url) as system,
        socket.create_connection(("127.0.0.1", server.port)) as publisher,
    ):
        assert not system.get("/status")["warnings"]
        assert not stored(server.url, "READINGS", "collective.input.filler")
        publisher.sendall(b'CONNECT {"verbose": false}\r\n')

        def is_warned():
            publisher.sendall(BURST)
            return "NATS was overrun" in str(system.get("/status")["warnings"])

        wait_for(is_warned)
        lines = httpx.get(f"{system.sensor_url}/metrics").text.splitlines()
        [lost] = (line for line in lines if line.startswith("collective_lost_messages_total"))
        assert float(lost.split()[-1]) >= 1
