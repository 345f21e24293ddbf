"""docker-compose.yml, and the NATS users that it ships."""

import asyncio
import json
import re
import subprocess
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlencode

import httpx
import nats
import pytest

from collective_ai.runtime.nats.layout import SERVICES
from tests.external.composed import Composed
from tests.harness.programs import run
from tests.harness.sensor import sparkplug
from tests.harness.system import free_ports, wait_for


@pytest.fixture(scope="module")
def composed(programs):
    return Composed(programs, PUBLISHERS="line3=plant1/line3", MQTT_PORT=str(free_ports()))


@pytest.fixture(scope="module")
def running(composed):
    composed.start_nats()
    composed.start_services()
    return composed


@asynccontextmanager
async def connected(composed, user, password=None):
    """A client, and a queue of the server's complaints to it."""
    complaints = asyncio.Queue()
    client = await nats.connect(
        composed.url("nats"),
        user=user,
        password=password or composed.secrets[user],
        error_cb=complaints.put,
    )
    try:
        yield client, complaints
    finally:
        await client.close()


async def assert_refused(client, complaints, subject):
    await client.publish(subject, b"1")
    complaint = await asyncio.wait_for(complaints.get(), 10)
    assert f'permissions violation for publish to "{subject.lower()}"' in str(complaint)


async def rooms_of_invalid(gaps, awaited):
    """The rooms with an `invalid` gap: those awaited, and any that come with them or soon after."""
    seen = set()
    with suppress(TimeoutError):
        while True:
            gap = json.loads((await gaps.next_msg(2 if awaited <= seen else 60)).data)
            if gap["kind"] == "invalid":
                seen.add(gap["room"])
    assert awaited <= seen
    return seen


def test_containers_are_pinned_confined_and_on_loopback(composed):
    for name, service in composed.services.items():
        assert re.fullmatch(r"collective:local|\S+:v?\d+\.\d+\.\d+(-alpine)?", service["image"])
        assert service["read_only"] and service["cap_drop"] == ["ALL"]
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        assert "healthcheck" in service or name in ("secrets", "fleet", "admin")


def test_secrets_differ_and_are_made_once(composed):
    assert len(set(composed.secrets.values())) == len(composed.secrets)
    assert composed.make_secrets() == composed.secrets


def test_health_checks_pass_only_while_the_services_run(composed, request):
    assert subprocess.run(composed.healthcheck("focus"), capture_output=True).returncode
    request.getfixturevalue("running")
    for name in SERVICES:
        run(*composed.healthcheck(name))


def test_a_caller_with_no_token_gets_nothing(running):
    for name in SERVICES:
        for path in ("/", "/metrics", "/api/v1/status", "/assets/app.js"):
            assert httpx.get(running.url(name) + path).status_code == 401


async def test_a_subtrees_publisher_gets_a_gap_and_no_service_is_refused(running, programs):
    async with connected(running, "reader") as (reader, _), connected(running, "line3") as (own, _):
        gaps = await reader.subscribe("gaps.plant1.line3.>")
        await reader.flush()
        for row in range(300):
            reading = {
                "value": 90 if row == 299 else 20 + row * 7 % 10 / 10,
                "ts": 1.7e9 + 60 * row,
            }
            await own.jetstream().publish(
                "readings.plant1.line3.heat", json.dumps(reading).encode()
            )
        assert json.loads((await gaps.next_msg(60)).data)["actual"] == 90
    assert "Violation" not in programs.log("nats")


def test_the_admin_publishes_and_backs_up_and_no_service_is_refused(running, programs, tmp_path):
    rows = "".join(f"{1_700_000_000 + 60 * row},{row % 7}\n" for row in range(300))
    (tmp_path / "pump.csv").write_text("ts,flow\n" + rows)
    running.run("admin", "publish", tmp_path / "pump.csv", "--room=plant3/pump")
    series = {"room": "plant3/pump", "event_type": "flow"}
    of_series = (f"{path}?{urlencode(series)}" for path in ("series/history", "forecast", "models"))
    for path in (*of_series, "history/groups", "history/verify"):
        wait_for(lambda path=path: running.http.get(f"/api/v1/{path}").is_success)
    running.http.post("/api/v1/retirements", json=series).raise_for_status()
    running.run("admin", "backup", tmp_path / "monday")
    assert (tmp_path / "monday/manifest.json").exists()
    assert "Violation" not in programs.log("nats")


# The tests from here on cause violations, which those above look for in the server's log.
async def test_a_subtrees_publisher_notes_a_change_there_only(running):
    async with connected(running, "line3") as (client, complaints):
        await client.request("events.plant1.line3", b'{"text": "new tool"}', timeout=20)
        await assert_refused(client, complaints, "events.plant1.line4")
    [noted] = running.http.get("/api/v1/events").json()["events"]
    assert (noted["room"], noted["text"]) == ("plant1/line3", "new tool")


@pytest.mark.parametrize(
    "subject",
    [
        "readings.plant2.heat",
        "readings.plant1",
        "readings.plant1.line30.heat",
        "predictions.plant2.heat",
        "gaps.plant1.line3.heat",
        "collective.input.commands",
        "$JS.API.STREAM.INFO.READINGS",
    ],
)
async def test_a_publisher_cannot_leave_its_subtree_by_subject(running, subject):
    async with connected(running, "line3") as (client, complaints):
        await assert_refused(client, complaints, subject)


async def test_a_publisher_cannot_leave_its_subtree_by_payload(running):
    rooms = ["../../plant2", "/plant2", "plant2", "", ">"]
    async with connected(running, "reader") as (reader, _), connected(running, "line3") as (own, _):
        gaps = await reader.subscribe("gaps.>")
        await reader.flush()
        # A reading that is not a number is a gap at once, which shows where it went.
        for room, event_type in [*((room, "stray") for room in rooms), ("pump", "last")]:
            reading = {"room": room, "event_type": event_type, "value": float("nan")}
            await own.jetstream().publish("readings.plant1.line3", json.dumps([reading]).encode())
        seen = await rooms_of_invalid(gaps, {"plant1/line3/pump", "plant1/line3/plant2"})
    assert all(f"{room}/".startswith("plant1/line3/") and ".." not in room for room in seen)


@pytest.mark.parametrize(("user", "escapes"), [("line3", False), ("admin", True)])
async def test_a_publisher_cannot_leave_its_subtree_by_reply(running, user, escapes):
    """The admin shows what would happen if publishers shared the services' account."""
    elsewhere = f"readings.plant2.{user}"
    async with connected(running, "admin") as (admin, _), connected(running, user) as (client, _):
        watched = await admin.subscribe(elsewhere)
        acknowledgements = await client.subscribe(elsewhere)
        await admin.flush()
        await client.publish("readings.plant1.line3.flow", b"1", reply=elsewhere)
        assert json.loads((await acknowledgements.next_msg(10)).data)["stream"] == "READINGS"
        # A stream acknowledges in order, so after this the first has reached every subscriber.
        await client.jetstream().publish("readings.plant1.line3.flow", b"1")
        await admin.flush()
        assert bool(watched.pending_msgs) == escapes


async def test_the_same_publisher_is_as_confined_over_mqtt(running):
    port = running.services["secrets"]["environment"]["MQTT_PORT"]
    send = (
        "mosquitto_pub",
        "-h",
        "127.0.0.1",
        "-p",
        port,
        "-u",
        "line3",
        "-P",
        running.secrets["line3"],
    )
    async with connected(running, "reader") as (reader, _):
        gaps = await reader.subscribe("gaps.>")
        await reader.flush()
        for room in ("plant1/line4", "plant1/line3"):
            run(*send, "-q", 1, "-r", "-t", f"readings/{room}/level", "-m", "NaN", timeout=30)
        assert await rooms_of_invalid(gaps, {"plant1/line3"}) == {"plant1/line3"}


async def test_a_publisher_is_as_confined_in_sparkplug_and_is_asked_for_a_rebirth(running):
    invalid = sparkplug.metric("level", 1, Quality=0)
    async with connected(running, "reader") as (reader, _), connected(running, "line3") as line3:
        (client, complaints), gaps = line3, await reader.subscribe("gaps.>")
        commands = await client.subscribe("spBv1//0.>")
        await reader.flush()
        await client.publish("spBv1//0.plant1.DDATA.line3.tank", invalid)
        assert await rooms_of_invalid(gaps, {"plant1/line3/tank"}) == {"plant1/line3/tank"}
        heard = [(await commands.next_msg(10)).subject for _ in range(2)]
        assert heard == ["spBv1//0.plant1.DDATA.line3.tank", "spBv1//0.plant1.NCMD.line3"]
        await assert_refused(client, complaints, "spBv1//0.plant1.NDEATH.line4")
        await assert_refused(client, complaints, "spBv1//0.plant1.NCMD.line3")


@pytest.mark.parametrize(
    ("user", "subject"),
    [
        ("sensor", "gaps.plant1.heat"),
        ("predictor", "collective.leases.focus.0"),
        ("comparator", "$JS.API.STREAM.PURGE.GAPS"),
        ("focus", "readings.plant1.heat"),
        ("learner", "$JS.API.STREAM.DELETE.STATE"),
        ("sensor", "$JS.API.STREAM.CREATE.GAPS"),
        *(
            (user, f"$JS.API.{call}")
            for user in ("predictor", "comparator", "learner")
            for call in (
                "STREAM.MSG.GET.READINGS",
                "CONSUMER.CREATE.GAPS.a",
                "CONSUMER.MSG.NEXT.GAPS.a",
            )
        ),
    ],
)
async def test_a_service_cannot_do_anothers_work(running, programs, user, subject):
    password = (programs.folder / user / "run/secrets/password").read_text()
    async with connected(running, user, password) as (client, complaints):
        await assert_refused(client, complaints, subject)
