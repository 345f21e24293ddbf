"""What `--prometheus` sends to a store that asks for a token and a tenant."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from collective_ai.runtime.settings import Settings
from collective_services.tools.replay.io.prometheus import read_range
from collective_services.tools.replay.options import PrometheusOptions
from collective_services.tools.replay.recording import RecordingError

START = 1_772_352_000
WANTED = {"Authorization": "Bearer secret", "X-Scope-OrgID": "shop", "X-Team": "a: b"}


class Store(BaseHTTPRequestHandler):
    def do_GET(self):
        result = [{"metric": {"__name__": "load", "job": "a"}, "values": [[START, "1"]]}]
        data = {} if "metadata" in self.path else {"result": result}
        self.send_response(200 if all(self.headers[n] == v for n, v in WANTED.items()) else 401)
        self.end_headers()
        answer = {"status": "success", "data": data, "warnings": ["one store is down"]}
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def read():
    with HTTPServer(("127.0.0.1", 0), Store) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        given = f"http://127.0.0.1:{server.server_port}", "load", str(START), str(START + 1)
        yield lambda **more: read_range(PrometheusOptions(*given, **more), Settings(), "", "UTC")
        server.shutdown()


def test_credentials_are_sent_and_a_partial_answer_is_noted(read, tmp_path):
    (token := tmp_path / "token").write_text("secret\n")
    recording = read(bearer_token_file=str(token), tenant="shop", header=("X-Team: a: b",))
    assert [frame.value.tolist() for frame in recording.frames] == [[1]]
    assert recording.notes == ["the server's answer may be partial: one store is down"]


def test_a_refusal_names_the_options_and_no_error_quotes_a_token(read, tmp_path):
    with pytest.raises(RecordingError, match="--bearer-token-file"):
        read(tenant="shop")
    (token := tmp_path / "token").write_text("secret\nmore")
    with pytest.raises(RecordingError, match="one line") as refused:
        read(bearer_token_file=str(token))
    assert "secret" not in str(refused.value)
