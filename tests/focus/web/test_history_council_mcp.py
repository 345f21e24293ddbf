"""History, the council and MCP, as users reach them."""

import asyncio
import json
import os
import time

import nats
import pytest
from mcp import Client, StdioServerParameters
from typer.testing import CliRunner

from collective_ai.runtime.settings import Settings
from collective_ai.runtime.times import iso
from collective_services.tools.cli import app
from collective_services.tools.mcp.server import create_server
from tests.harness.focus.entries import coalition, fault, news, progress
from tests.harness.focus.live import LiveFocus
from tests.harness.system import COLLECTIVE, NatsServer, wait_for

THEN = round(time.time()) - 5000.0


@pytest.fixture(scope="module")
def focus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("council")
    with NatsServer(folder) as server, LiveFocus(server, folder) as focus:
        focus.feed(
            coalition("form", "c1", ["flow", "speed"], THEN + 4e-7),  # finer than times are shown
            progress(THEN),
            *fault(at=THEN + 100, kind="stuck"),
            progress(THEN + 400),
            news("recovered", at=THEN + 500),
            progress(THEN + 500),
            coalition("join", "c1", ["power"], THEN + 600),  # waits in focus for the next tick
        )
        wait_for(lambda: focus.get("/history/groups"))
        yield focus


def run(focus, *arguments):
    return CliRunner().invoke(app, [*arguments, "--port", str(focus.port)])


def answer(focus, *arguments):
    return json.loads(run(focus, *arguments, "--json").stdout)


def test_the_command_travels_in_time(focus):
    def sizes(*arguments):
        return [(each["kind"], each["member_count"]) for each in answer(focus, *arguments)]

    assert sizes("history") == [("coalition", 3)]
    assert sizes("history", "--at", iso(THEN + 200)) == [("coalition", 2), ("incident", 1)]
    assert sizes("history", "--at", iso(THEN)) == [("coalition", 2)]
    assert sizes("history", "--at", iso(THEN - 1)) == []
    difference = answer(focus, "history", "diff", iso(THEN + 200))
    moved = [each["event_type"] for side in ("joined", "left") for each in difference[side]]
    assert moved == ["power", "temperature"]
    stays = run(focus, "history", "series", "plant/pump", "temperature").stdout
    assert "stuck gap" in stays and "It closed: recovered" in stays
    assert run(focus, "history", "--at", "3:12").exit_code == 0
    assert "not a time" in run(focus, "history", "--at", "soon").stderr


def test_a_deliberation_reaches_the_lounge_only_when_asked(focus):
    incident_id = focus.get("/incidents")["incidents"][0]["incident_id"]
    assert "Probably a sensor fault" in run(focus, "council", incident_id).stdout
    assert answer(focus, "lounge") == []
    run(focus, "council", incident_id, "--publish", "--question", "Is it the probe?")
    posts = answer(focus, "lounge")
    assert [(post["source"], post["question"]) for post in posts] == 5 * [
        ("persona-fallback", "Is it the probe?")
    ]
    assert "there is no incident" in run(focus, "council", "nothing").stderr


async def test_mcp_has_no_tool_that_writes_unless_allowed(focus):
    async with Client(create_server(focus.url, {}, Settings(), allow_writes=False)) as agent:
        tools = (await agent.list_tools()).tools
        assert all(tool.annotations.read_only_hint for tool in tools)
        reading = {"room": "plant", "event_type": "heat", "value": 1}
        assert (await agent.call_tool("report_reading", reading)).is_error
        missing = await agent.call_tool("read_incident", {"incident_id": "nothing"})
        assert "there is no incident" in missing.content[0].text
        groups = await agent.call_tool("list_groups", {"at": iso(THEN + 200)})
        assert groups.structured_content["total"] == 2


def test_verify_names_a_record_that_is_taken_from_the_stream(focus):
    async def delete():
        async with await nats.connect(focus.nats_url) as client:
            await client.jetstream().delete_msg("GROUPINGS", 2)

    assert "Records 1 to 5 are intact" in run(focus, "history", "verify").stdout
    misplaced = CliRunner().invoke(app, ["history", "--url", focus.url, "verify", "--help"])
    assert "put the options after" in misplaced.stderr
    asyncio.run(delete())
    result = run(focus, "history", "verify")
    assert result.exit_code == 1 and "record 3 is missing" in result.stderr
    assert "history verify" in run(focus, "history", "--at", iso(THEN + 200)).stderr


async def test_an_agent_goes_from_a_prediction_to_its_gap(shared_system):
    where = ["--port", str(shared_system.port), "--nats", shared_system.nats_url]
    arguments = [*COLLECTIVE[1:], "mcp", "--allow-writes", *where]
    series = {"room": "agent/oven", "event_type": "heat"}

    async def call(tool, **given):
        result = await agent.call_tool(tool, given)
        assert not result.is_error, result.content
        return result.structured_content

    async def first(key, tool, **given):
        while not (found := (await call(tool, **given))[key]):
            await asyncio.sleep(0.1)
        return found[0]

    server = StdioServerParameters(command=COLLECTIVE[0], args=arguments, env=dict(os.environ))
    async with Client(server) as agent:
        await call("register_prediction", **series, predicted_value=42, confidence=0.9)
        await call("report_reading", **series, value=70)
        gap = await first("gaps", "list_gaps", room="agent")
        assert (gap["kind"], gap["predicted"], gap["actual"]) == ("mismatch", 42, 70)
        which = {"incident_id": gap["incident_id"]}
        assert which.items() <= (await first("incidents", "focus_queue", room="agent")).items()
        assert (await call("read_incident", **which))["diagnosis"]["summary"]
        assert (await call("forecast", **series))["predicted"] == pytest.approx(70)
        assert (await first("children", "browse_rooms", room="agent"))["room"] == "agent/oven"
        assert (await first("series", "find_series", words="agent heat"))["room"] == "agent/oven"
        await call("give_feedback", **which, action="dismiss")
        assert (await call("read_incident", **which))["outcome"] == "dismissed"
        await call("give_verdict", **which, verdict="noise")
        assert (await call("read_incident", **which))["verdict"] == "noise"
        best = await first("predictors", "list_predictors", room="agent")
        record = await call("read_track_record", predictor=best["predictor"], room="agent")
        assert (record["hit_rate"], record["bias"], len(record["worst_gaps"])) == (0, -28, 1)
        assert (await call("read_consensus", **series))["predicted_value"] == 42
        await call("withdraw_prediction", **series)
        while not (await agent.call_tool("read_consensus", series)).is_error:
            await asyncio.sleep(0.1)
        doubt = series | {"predicted_value": 1, "confidence": 7}
        assert "confidence" in (await agent.call_tool("register_prediction", doubt)).content[0].text
