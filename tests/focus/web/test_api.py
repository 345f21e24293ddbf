import json
import time

import httpx
import pytest
from typer.testing import CliRunner

from collective_services.tools.cli import app
from tests.harness.focus.entries import fault, gap, news, progress
from tests.harness.focus.live import LiveFocus
from tests.harness.system import NatsServer, wait_for


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with NatsServer(tmp_path_factory.mktemp("nats")) as server:
        yield server


@pytest.fixture(scope="module")
def focus(server, tmp_path_factory):
    with LiveFocus(server, tmp_path_factory.mktemp("focus")) as focus:
        now = time.time() - 400
        focus.feed(
            *fault("plant/line1/pump/temperature", now),
            gap("plant/line2/fan/speed", now, 0.2, "volatility"),
            gap("plant/line2/oven/heat", now - 900, 0.3, "drift"),
            news("recovered", "plant/line2/oven/heat", now - 800),
            progress(now, series=3, readings=1234),
        )
        yield focus


def run(focus, *arguments):
    return CliRunner().invoke(app, [*arguments, "--port", str(focus.port)])


def rooms_in(listing):
    return [each["room"] for each in listing["incidents"]]


def test_the_queue_and_the_list_of_incidents_filter_and_page(focus):
    assert rooms_in(focus.get("/queue", room="plant")) == ["plant/line1/pump", "plant/line2/fan"]
    assert rooms_in(focus.get("/queue", room="plant", paged=False)) == ["plant/line2/fan"]
    assert rooms_in(focus.get("/queue", room="plant/line")) == []
    assert rooms_in(focus.get("/incidents", room="plant", state="closed")) == ["plant/line2/oven"]
    last = focus.get("/incidents", room="plant", limit=1, offset=2)
    assert (rooms_in(last), last["total"]) == (["plant/line2/oven"], 3)


def test_incidents_are_filtered_by_when_they_opened(focus):
    [oven] = focus.get("/incidents", room="plant/line2/oven")["incidents"]
    assert focus.get("/incidents", room="plant", since=oven["opened"])["total"] == 3
    assert rooms_in(focus.get("/incidents", room="plant", until=oven["opened"])) == [oven["room"]]
    assert focus.get("/incidents", room="plant", since=time.time() - 800)["total"] == 2


def test_an_unknown_query_parameter_is_refused_by_name(focus):
    reply = focus.http.get("/queue", params={"rooom": "plant"})
    assert reply.status_code == 422
    assert "'rooom': this call takes limit, offset, paged, room" in reply.json()["detail"]


def test_a_gap_leads_to_its_incident(focus):
    [found] = focus.get("/gaps", room="plant/line1/pump", event_type="temperature")["gaps"]
    incident = focus.get(f"/incidents/{found['incident_id']}")
    assert incident["members"][0]["gap_ids"] == [found["gap_id"]]
    assert focus.get("/gaps", room="plant", since=found["ts"])["total"] == 2
    assert focus.get("/gaps", room="plant", kind="drift")["total"] == 1


def test_the_room_tree_comes_one_level_at_a_time(focus):
    level = focus.get("/rooms", room="plant")
    assert level["gaps_per_hour"] == pytest.approx(2.5, abs=0.1)
    columns = ("room", "open_incidents", "paged_incidents", "child_count")
    assert [[child[column] for column in columns] for child in level["children"]] == [
        ["plant/line2", 1, 0, 2],
        ["plant/line1", 1, 1, 1],
    ]


def test_status_metrics_and_the_description(focus):
    status = focus.get("/status")
    assert (status["ready"], status["readings"]) == (False, 1234)
    assert "nobody is working on sensor" in status["warnings"][0]
    metrics = httpx.get(f"{focus.url}/metrics").text
    assert 'collective_gaps_total{kind="drift",room="plant/line2/oven",severity="low"} 1' in metrics
    assert 'collective_pages_total{room="plant/line1/pump"} 1' in metrics
    assert "/api/v1/incidents/{incident_id}" in focus.get("/openapi.json")["paths"]


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("GET", "/incidents/none", None, 404, "no incident"),
        ("GET", "/queue?limit=0", None, 422, "limit"),
        ("GET", "/forecast?room=a&event_type=b", None, 503, "predictor"),
        ("POST", "/incidents/none/dismiss", None, 404, "no incident"),
        ("POST", "/incidents/none/verdict", {"verdict": "real"}, 404, "no incident"),
        ("POST", "/incidents/none/verdict", {"verdict": "maybe"}, 422, "'real' or 'noise'"),
        ("DELETE", "/actions/none", None, 404, "no action"),
        ("POST", "/retirements", {"room": "/"}, 422, "room"),
        ("POST", "/silences", {"room": "a"}, 422, "duration_seconds"),
        ("POST", "/silences", {"room": "a", "duration_seconds": 1, "timezone": "X"}, 422, "zone"),
        (
            "POST",
            "/silences",
            {"room": "a", "duration_seconds": 1e5, "repeat": "daily"},
            422,
            "end",
        ),
    ],
)
def test_an_error_names_its_cause(focus, method, path, body, status, cause):
    reply = focus.http.request(method, path, json=body)
    assert reply.status_code == status
    assert cause in reply.json()["detail"]


def test_commands_act_on_an_incident_and_take_it_back(focus):
    focus.feed(*fault("shop/[bold]lathe/speed", time.time() - 300))
    [incident] = json.loads(run(focus, "focus", "--room", "shop", "--json").stdout)
    incident_id = incident["incident_id"]
    assert "shop/[bold]lathe" in run(focus, "gaps").stdout

    action_id = run(focus, "accept", incident_id, "--comment", "new tool").stdout.split()[-1]
    assert "No open incidents" in run(focus, "focus", "--room", "shop").stdout
    assert "already closed" in run(focus, "dismiss", incident_id).stderr
    assert "new tool" in run(focus, "actions").stdout
    # No sensor has made the input stream, so the command for the comparator waits.
    assert focus.get("/status")["undelivered"]["comparator"] == 1

    run(focus, "undo", action_id)
    assert "open, paged" in run(focus, "focus", incident_id).stdout


def test_a_verdict_is_idempotent_replaceable_and_undoable(focus):
    [closed] = focus.get("/incidents", room="plant", state="closed")["incidents"]
    incident_id = closed["incident_id"]
    path = f"/incidents/{incident_id}"
    first = focus.post(f"{path}/verdict", verdict="real")
    assert focus.post(f"{path}/verdict", verdict="real") == first

    second = run(focus, "verdict", incident_id, "noise").stdout.split()[-1]
    assert [each["verdict"] for each in focus.get(path)["actions"]] == ["real", "noise"]
    shown = " ".join(run(focus, "focus", incident_id).stdout.split())
    assert f"noise Priority: normal. {closed['why']}" in shown
    run(focus, "undo", second)
    assert focus.get(path)["verdict"] == "real"


def test_a_silence_from_the_command_line_holds_back_a_page(focus):
    assert run(focus, "silence", "mill", "--for", "1h30m", "--repeat", "daily").exit_code == 0
    [standing] = focus.get("/actions", room="mill", standing=True)["actions"]
    assert standing["window"]["duration_seconds"] == 5400
    focus.feed(*fault("mill/stone/speed", time.time()))
    [incident] = focus.get("/queue", room="mill")["incidents"]
    assert (incident["silenced"], incident["paged"]) == (True, None)


def test_a_standby_passes_calls_to_the_active_focus(focus, server, tmp_path):
    with LiveFocus(server, tmp_path) as standby:
        queue = wait_for(lambda: standby.get("/queue", room="plant"))
        assert queue == focus.get("/queue", room="plant")
        done = standby.post("/silences", room="attic", duration_seconds=60)
        assert focus.get("/actions", room="attic")["actions"] == [done]
