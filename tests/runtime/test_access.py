"""Who gets in: to NATS with credentials and TLS, and to the HTTP ports."""

import asyncio
import base64
import subprocess

import nkeys
import pytest

from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.settings import Settings, SettingsError
from tests.harness.deployment import Deployment
from tests.harness.system import NatsServer, Replica, wait_for

SECRET = "correct-horse-battery"


async def connects(**settings):
    bus = Bus(Settings.load(**settings))
    try:
        await asyncio.wait_for(bus.connect("test"), 1.5)
    except TimeoutError:
        return False
    await bus.client.close()
    return True


async def test_an_nkey_is_accepted_and_its_absence_is_not(tmp_path):
    seed = nkeys.encode_seed(bytes(range(32)), nkeys.PREFIX_BYTE_USER)
    (tmp_path / "user.nk").write_bytes(seed + b"\n")
    users = f"authorization {{ users: [{{nkey: {nkeys.from_seed(seed).public_key.decode()}}}] }}"
    with NatsServer(tmp_path, users) as server:
        assert await connects(nats__url=server.url, nats__nkey_file=tmp_path / "user.nk")
        assert not await connects(nats__url=server.url)


async def test_mutual_tls_needs_a_trusted_server_and_a_certificate(tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*request.split(), "-keyout", key, "-out", cert], check=True, capture_output=True
    )
    tls = f'tls {{ cert_file: "{cert}", key_file: "{key}", ca_file: "{cert}", verify: true }}'
    own = {"nats__cert_file": cert, "nats__key_file": key}
    with NatsServer(tmp_path, tls) as server:
        assert await connects(nats__url=server.url, nats__ca_file=cert, **own)
        assert not await connects(nats__url=server.url, nats__ca_file=cert)
        assert not await connects(nats__url=server.url, **own)


async def test_asking_for_tls_never_falls_back_to_plain_text(nats_server):
    assert not await connects(nats__url=nats_server.url.replace("nats://", "tls://"))


def test_beyond_loopback_a_service_will_not_start_without_a_token(tmp_path, nats_server):
    replica = Replica("focus", nats_server.url, tmp_path, http__host="0.0.0.0")
    assert replica.process.wait(60) == 1
    assert "needs a token" in replica.log.read_text()


def test_a_caller_with_no_token_gets_nothing_and_no_secret_is_shown(tmp_path):
    with Deployment(tmp_path, http__token=SECRET) as deployment:
        deployment.nats_url = deployment.nats_url.replace("//", f"//user:{SECRET}@")
        focus, sensor = deployment.add("focus"), deployment.add("sensor")
        for replica in (focus, sensor):
            wait_for(lambda: deployment.http.get(f"{replica.url}/readyz").is_success)  # noqa: B023
        paths = ["/", "/metrics", "/api/v1/status", "/api/v1/openapi.json", "/api/v1/incidents"]
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer"}):
            replies = [deployment.http.get(focus.url + path, headers=headers) for path in paths]
            for path in ("/api/v1/write", "/v1/metrics"):
                replies.append(deployment.http.post(sensor.url + path, headers=headers))
            assert {reply.status_code for reply in replies} == {401}
        basic = base64.b64encode(f"anyone:{SECRET}".encode()).decode()
        for credential in (f"Bearer {SECRET}", f"Basic {basic}"):
            shown = deployment.http.get(
                f"{focus.url}/api/v1/status", headers={"Authorization": credential}
            )
            assert shown.status_code != 401
            assert SECRET not in shown.text
        deployment.servers[0].stop()
        wait_for(lambda: "NATS" in focus.log.read_text())
        assert SECRET not in focus.log.read_text() + sensor.log.read_text()


@pytest.mark.parametrize(
    ("method", "headers", "refused"),
    [
        ("GET", {}, False),
        ("GET", {"Sec-Fetch-Site": "same-origin"}, False),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, False),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}, True),
        ("GET", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "empty"}, True),
        ("POST", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, True),
        ("POST", {"Origin": "http://elsewhere.example"}, True),
        ("POST", {"Origin": "null"}, True),
        ("GET", {"Host": "rebound.example"}, True),
    ],
)
def test_on_loopback_other_origins_can_neither_read_nor_act(
    shared_system, method, headers, refused
):
    reply = shared_system.http.request(method, "/status", headers=headers)
    assert reply.status_code == (403 if refused else 200)


def test_a_bad_setting_is_named_without_its_value(tmp_path):
    (tmp_path / "c.toml").write_text(f'[nats]\npasword = "{SECRET}"')
    with pytest.raises(SettingsError, match=r"nats\.pasword") as error:
        Settings.load(tmp_path / "c.toml")
    assert SECRET not in str(error.value)


def test_variables_override_the_file_and_flags_override_both(tmp_path, monkeypatch):
    (tmp_path / "c.toml").write_text('partitions = 2\n[http]\nport = 1\nhost = "::1"')
    monkeypatch.setenv("COLLECTIVE_HTTP__PORT", "2")
    monkeypatch.setenv("COLLECTIVE_PARTITIONS", "3")
    settings = Settings.load(tmp_path / "c.toml", partitions=5)
    assert (settings.http.host, settings.http.port, settings.partitions) == ("::1", 2, 5)
