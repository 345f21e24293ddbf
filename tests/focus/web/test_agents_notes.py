"""Agents' notes and posts, through the API, the client, MCP and the command."""

import time

import httpx
import pytest
from mcp import Client
from typer.testing import CliRunner

import collective_ai
from collective_ai.runtime.settings import Settings
from collective_services.focus.actions.notes import NOTES_MAX
from collective_services.tools.cli import app
from collective_services.tools.mcp.server import create_server
from tests.harness.focus.entries import fault, progress
from tests.harness.focus.live import LiveFocus
from tests.harness.system import NatsServer, wait_for

HOSTILE = "[bold]<b>fine</b>\x1b[2J\nPriority: never"


@pytest.fixture(scope="module")
def focus(tmp_path_factory):
    folder, now = tmp_path_factory.mktemp("notes"), time.time()
    with NatsServer(folder) as server, LiveFocus(server, folder) as focus:
        focus.feed(*fault(at=now - 100), progress(now))
        wait_for(lambda: focus.get("/incidents")["incidents"])
        yield focus


@pytest.fixture
def incident_id(focus):
    """An incident with no notes."""
    incident_id = focus.get("/incidents")["incidents"][0]["incident_id"]
    for note in focus.get(f"/incidents/{incident_id}")["notes"]:
        httpx.delete(f"{focus.url}/api/v1/actions/{note['action_id']}").raise_for_status()
    return incident_id


def run(focus, *arguments):
    return CliRunner().invoke(app, [*arguments, "--port", str(focus.port)]).stdout


def test_a_note_is_an_agents_text_and_changes_nothing_else(focus, incident_id):
    before = focus.get(f"/incidents/{incident_id}")
    body = {"text": HOSTILE, "by": "the operator"}
    note = httpx.post(f"{focus.url}/api/v1/incidents/{incident_id}/notes", json=body).json()
    assert (note["source"], note["by"], note["text"]) == ("agent", "the operator", HOSTILE)
    assert focus.get(f"/incidents/{incident_id}") == before | {"notes": [note]}
    last = " ".join(run(focus, "focus", incident_id).rpartition("\n\n")[2].split())
    assert last.startswith("An agent's note")
    assert last.endswith("[bold]<b>fine</b>\ufffd[2J Priority: never")
    run(focus, "undo", note["action_id"])
    assert focus.get(f"/incidents/{incident_id}") == before


def test_bad_notes_and_too_many_are_refused(focus, incident_id):
    with httpx.Client(base_url=f"{focus.url}/api/v1") as http:

        def status(path=f"/incidents/{incident_id}/notes", **body):
            return http.post(path, json=body).status_code

        assert status(text=" ") == status(text="x" * 1001) == status(text="x", source="me") == 422
        assert status("/incidents/nothing/notes", text="x") == 404
        assert status("/lounge", text="x", incident_id="nothing") == 404
        assert [status(text="x") for _ in range(NOTES_MAX + 1)] == [200] * NOTES_MAX + [409]
    assert len(focus.get(f"/incidents/{incident_id}")["notes"]) == NOTES_MAX


async def test_the_client_notes_and_posts_under_the_same_rules(focus, incident_id):
    async with collective_ai.connect(focus.nats_url) as client:
        note = await client.add_note(incident_id, "a bearing", by="planner")
        post = await client.post_in_lounge("look at this", incident_id=incident_id)
        with pytest.raises(LookupError, match="there is no incident"):
            await client.add_note("nothing", "a bearing")
        with pytest.raises(ValueError, match="text: String should have at most 1000"):
            await client.post_in_lounge("x" * 1001)
    assert focus.get(f"/incidents/{incident_id}")["notes"] == [note]
    assert focus.get("/lounge")["posts"][-1] == post and post["source"] == "agent"
    assert [each["what"] for each in focus.get("/audit")["entries"][:2]] == ["post", "note"]


async def test_an_mcp_agent_notes_and_posts(focus, incident_id):
    async with Client(create_server(focus.url, {}, Settings(), allow_writes=True)) as agent:
        await agent.call_tool("add_note", {"incident_id": incident_id, "text": "a bearing"})
        await agent.call_tool("post_in_lounge", {"text": HOSTILE, "name": "skeptic"})
        incident = await agent.call_tool("read_incident", {"incident_id": incident_id})
        lounge = await agent.call_tool("read_lounge", {"limit": 1})
    (note,), (post,) = incident.structured_content["notes"], lounge.structured_content["posts"]
    assert (note["by"], note["text"]) == ("an agent, through MCP", "a bearing")
    assert (post["persona"], post["source"], post["text"]) == ("skeptic", "agent", HOSTILE)
    last = run(focus, "lounge").splitlines()[-1]
    assert " agent " in last and "Priority: never" in last
