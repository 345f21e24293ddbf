"""An old server is refused. The stand-in for one speaks only the protocol's handshake."""

import subprocess
import threading
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

import collective_ai
from collective_ai.runtime.nats.versions import is_supported
from tests.harness.system import COLLECTIVE, free_ports

REFUSAL = "version 2.10.27, and Collective needs nats-server 2.11 or later. Stop the server"


class OldServer(StreamRequestHandler):
    def handle(self):
        self.wfile.write(b'INFO {"version":"2.10.27","max_payload":1048576,"headers":true}\r\n')
        for line in self.rfile:
            if line == b"PING\r\n":
                self.wfile.write(b"PONG\r\n")


@pytest.fixture(scope="module")
def old_server_url():
    with ThreadingTCPServer(("127.0.0.1", 0), OldServer) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"nats://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def test_versions_are_compared_as_numbers():
    assert all(map(is_supported, ["2.11.0", "2.100.1", "3.0.0-RC.1", "nats-server: v2.15.1"]))
    assert not any(map(is_supported, ["2.9.25", "2.10.27", "1.12.0", ""]))


async def test_the_client_refuses_an_old_server(old_server_url):
    with pytest.raises(ConnectionError, match=REFUSAL):
        await collective_ai.connect(old_server_url)


@pytest.mark.parametrize("command", ["up", "serve focus", "backup copy", "simulate"])
def test_a_command_refuses_an_old_server_with_the_step_to_take(old_server_url, command, tmp_path):
    port = ["--port", str(free_ports(5))] if command in ("up", "serve focus") else []
    arguments = [*COLLECTIVE, *command.split(), *port, "--nats", old_server_url]
    result = subprocess.run(arguments, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 1
    assert " ".join(result.stderr.split()).count(REFUSAL) == 1
    assert "Traceback" not in result.stderr
