"""Every route, with every role: nothing is read or changed beyond a user's rights."""

import re
import time
from itertools import product

import httpx
import pytest
from fastapi.routing import iter_route_contexts
from mcp import Client
from typer.testing import CliRunner

from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.users import token_digest
from collective_services.focus.web.app import create_app
from collective_services.tools.cli import app
from collective_services.tools.mcp.server import create_server
from tests.harness.rights import ADMIN, HIDDEN, OWN, USERS, Site, as_user
from tests.harness.system import Replica, wait_for

# Every route that changes something, with a body. These concern one room.
ROOM_WRITES = {
    "POST /incidents/{incident_id}/verdict": lambda _: {"verdict": "real"},
    "POST /incidents/{incident_id}/{action}": lambda _: {},
    "POST /silences": lambda room: {"room": room, "duration_seconds": 60},
    "POST /retirements": lambda room: {"room": f"{room}/spare"},
    "POST /tunings": lambda room: {"room": room, "priority": "low"},
    "DELETE /actions/{action_id}": lambda _: None,
    "POST /events": lambda room: {"room": room, "text": "a deploy"},
    "POST /models/rollback": lambda room: {"room": f"{room}/pump", "event_type": "heat"},
    "POST /council": lambda _: {"publish": True},
    "POST /incidents/{incident_id}/notes": lambda room: {"text": f"about {room}"},
    "POST /lounge": lambda room: {"text": f"about {room}"},
}
# Optional parameters that make a route read something else.
VARIANTS = {
    "/export": [{"what": each} for each in ("forecasts", "gaps", "incidents")],
    "/search": [{"q": "feed"}, {"q": "team"}],
    "/series/matching": [{"match": 'room=~".+"'}],
    "/rules": [{"match": 'room=~".+"'}],
    "/history/series": [{"event_type": "heat"}],
    "/actions": [{"standing": True}],
}
# Routes that a subtree's reader may call, and in which not even an admin sees a room's name.
NAMELESS = {"/me", "/changes", "/series/readings"}
# With no change to preview it is refused at once. A preview would start a process.
UNWALKED = {"/tunings/preview"}
TIMED = {"/changes", "/report", "/status"}  # Their answers move with the clock.
FRACTION = re.compile(r"\d+\.\d+")  # Rates and trust fade slowly.


class Anything(dict):
    def __missing__(self, _):
        return "x"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("rights")) as site:
        site.fill()
        yield site


def reads(site, room):
    """Each GET route with the least that it needs, and with each room that could be asked for."""
    values = Anything(site.values_for(room))
    wide = Anything(values, incident_id=site.incident_in("plant"), predictor="of both")
    for method, route, operation in site.routes():
        parameters = [each for each in operation.get("parameters", ()) if each["in"] == "query"]
        needed = [e["name"] for e in parameters if e["required"] or e["name"] == "wait_seconds"]
        query = {name: values[name] for name in needed}
        has_room = any(each["name"] == "room" for each in parameters)
        rooms = [{"room": each} for each in ("plant", room, values["room"]) if has_room]
        for path in {route.format_map(values), route.format_map(wide)} if method == "GET" else ():
            yield from ((route, path, query | e) for e in ({}, *rooms, *VARIANTS.get(route, ())))


def test_the_description_that_is_walked_has_every_route_but_the_dashboards_files():
    described = create_app(None).openapi()["paths"]
    served = {each.path_format for each in iter_route_contexts(create_app(None).routes)}
    assert served - described.keys() == {
        "/",
        "/assets/{name}",
        "/openapi.json",
        "/api/v1/openapi.json",
    }


def test_a_reader_of_one_subtree_sees_nothing_of_another(site):
    tested, answered, whole = set(), set(), set()
    for route, path, query in [*reads(site, OWN), *reads(site, HIDDEN)]:
        to_admin = site.http.get(path, params=query)
        tested |= {route} if to_admin.is_success and "hidden" in to_admin.text else set()
        for user in ("read-own", "admin-own"):
            reply = site.call(user, "GET", path, params=query)
            assert reply.status_code < 500, (path, query, reply.text)
            is_echo = reply.is_error and "hidden" in path + query.get("room", "")
            assert is_echo or "hidden" not in reply.text, (path, query)
            answered |= {route} if reply.is_success else set()
            whole |= {route} if "not in the whole deployment" in reply.text else set()
        as_sender = site.call("ingest-all", "GET", path, params=query)
        assert as_sender.status_code == (200 if path == "/me" else 403)
        assert site.call("read-all", "GET", path, params=query).status_code != 403
    # A route that was never answered, or had nothing to hide, would pass whatever it did.
    routes = {route for method, route, _ in site.routes() if method == "GET"}
    assert routes - whole - UNWALKED == answered
    assert answered - tested == NAMELESS


def test_what_happens_in_another_subtree_changes_no_answer_and_no_count(site):
    calls = [each for each in reads(site, OWN) if each[0] not in TIMED]

    def answers():
        texts = (site.call("read-own", "GET", path, params=query).text for _, path, query in calls)
        texts = (re.sub('"updated":"[^"]+"', "", e) for e in texts)  # a predictor's, in any room
        return [(FRACTION.sub("", e), list(map(float, FRACTION.findall(e)))) for e in texts]

    before = answers()
    site.furnish(HIDDEN, "mill")
    site.send(f"{HIDDEN}/kiln", {"smoke": 500, "ts": time.time() + 200})
    site.discuss(wait_for(lambda: site.incident_in(f"{HIDDEN}/kiln")), HIDDEN)
    for call, old, new in zip(calls, before, answers(), strict=True):
        assert old[0] == new[0], call
        assert old[1] == pytest.approx(new[1], rel=0.1), call


def test_a_reader_finds_its_own_names_labels_refusals_and_what_silences_it(site):
    def get(path, **query):
        return site.call("read-own", "GET", path, params=query).json()

    assert [each["room"] for each in get("/search", q="feed")["rooms"]] == [f"{OWN}/pump"]
    assert get("/search", q="north")["labels"] == [["site", "north"]]
    assert [each["subject"] for each in get("/status")["refusals"]] == ["readings.plant.open.pump"]
    wide = get(f"/incidents/{site.incident_in('plant')}")
    assert wide["opened"] == wide["lead"]["first_ts"]
    shown = [
        (each["action"], each["by"], each["comment"]) for each in wide["actions"] + wide["silences"]
    ]
    assert shown[:2] == [("acknowledge", None, None), ("silence", None, None)]


def test_counts_are_those_of_the_subtree(site):
    def get(path):
        return site.call("read-own", "GET", path).json()

    assert get("/series")["total"] == get("/series/tree")["series_count"] == 3
    overview = get("/rooms/overview")
    assert [each["open_incidents"] for each in (overview, *overview["children"])] == [2, 1, 1]
    assert sorted(each["member_count"] for each in get("/queue")["incidents"]) == [1, 1]
    assert {each["member_count"] for each in get("/history/groups")["groups"]} == {1}
    assert get("/status").keys() == {"ready", "storing", "services", "warnings", "refusals"}


@pytest.mark.parametrize("user", USERS)
def test_a_change_needs_its_role_and_room_and_is_audited(site, user):
    role, scope = USERS[user]
    for room in (OWN, HIDDEN):
        values = Anything(site.values_for(room))
        for method, path, _ in (each for each in site.routes() if each[0] != "GET"):
            body_for = ROOM_WRITES.get(f"{method} {path}")
            body = body_for(room) if body_for else {}
            if path in ("/council", "/lounge"):
                body["incident_id"] = values["incident_id"]
            before = site.get("/audit")["total"]
            reply = site.call(user, method, path.format_map(values), json=body)
            entries = site.get("/audit")["entries"][: site.get("/audit")["total"] - before]
            has_room = scope == "all" or room == OWN
            may = role in ("operate", "admin") and has_room if body_for else user == "admin-all"
            is_refused = reply.status_code in ((403, 404) if body_for else (403,))
            assert is_refused != may, (method, path, room, reply.text)
            assert [each["user"] for each in entries] == [user] * reply.is_success, (method, path)
            if reply.is_success and path.startswith(("/incidents", "/tunings")):  # or one repeats
                site.http.delete(f"/actions/{reply.json()['action_id']}").raise_for_status()


def test_an_incident_that_reaches_further_cannot_be_acted_on(site):
    reply = site.call("operate-own", "POST", f"/incidents/{site.incident_in('plant')}/dismiss")
    assert reply.status_code == 403


def test_an_action_and_its_undo_bear_the_users_own_names(site):
    body = {"match": 'job="api"', "duration_seconds": 60, "by": "somebody else"}
    done = site.call("operate-own", "POST", "/silences", json=body).json()
    assert (done["by"], done["room"]) == ("operate-own", OWN)
    undone = site.call("operate-all", "DELETE", f"/actions/{done['action_id']}?by=nobody").json()
    assert undone["undone_by"] == "operate-all"
    latest = [(each["user"], each["what"]) for each in site.get("/audit", limit=2)["entries"]]
    assert latest == [("operate-all", "undo silence"), ("operate-own", "silence")]


def test_metrics_need_a_reader_of_every_room(site):
    replies = {user: site.call(user, "GET", f"{site.url}/metrics") for user in USERS}
    allowed = {user for user, reply in replies.items() if reply.is_success}
    assert allowed == {"read-all", "operate-all", "admin-all"}


def test_the_proxys_header_counts_only_from_its_address_and_through_a_standby(site, tmp_path):
    headers = {"X-User": "Zoë".encode()}
    assert httpx.get(f"{site.url}/api/v1/me", headers=headers).status_code == 401
    posing = as_user("read-own") | {"collective-user": "admin-all"}
    assert site.http.get("/me", headers=posing).status_code == 403
    proxy = httpx.Client(transport=httpx.HTTPTransport(local_address="127.0.0.2"), headers=headers)
    with proxy, Replica("focus", site.nats_url, tmp_path, config=site.config) as standby:
        for url in (site.url, standby.url):
            queue = wait_for(lambda: proxy.get(f"{url}/api/v1/queue").raise_for_status())  # noqa: B023
            assert OWN in queue.text
            assert "hidden" not in queue.text
            me = proxy.get(f"{url}/api/v1/me").json()
            assert me == {"name": "Zoë", "role": "read", "room": OWN}
            assert site.call("read-own", "GET", f"{url}/api/v1/me").json()["name"] == "read-own"


def test_a_token_is_given_and_revoked_while_the_system_runs(site):
    def run(*arguments):
        return CliRunner().invoke(app, ["tokens", *arguments, "--config", str(site.config)])

    token = run("add", "night shift", "--role", "operate", "--room", OWN).stdout.strip()
    assert token not in site.config.read_text()
    assert wait_for(lambda: site.call(token, "GET", "/me").json().get("name")) == "night shift"
    assert "is taken" in run("add", "Night Shift").output
    assert run("revoke", "night shift").exit_code == 0
    wait_for(lambda: site.call(token, "GET", "/me").status_code == 401, 10)
    assert "operate-own" in site.collective("audit", "--config", site.config).stdout


def test_ingest_needs_its_role_and_keeps_to_its_subtree(site):
    def send(user, *services):
        point = {"timeUnixNano": time.time_ns(), "asDouble": 1}
        scopes = [{"metrics": [{"name": "load", "gauge": {"dataPoints": [point]}}]}]
        resources = [
            {"attributes": [{"key": "service.name", "value": {"stringValue": each}}]}
            for each in services
        ]
        body = {"resourceMetrics": [{"resource": e, "scopeMetrics": scopes} for e in resources]}
        return site.call(user, "POST", f"{site.sensor_url}/v1/metrics", json=body)

    with site.config.open("a") as file:
        file.write('\n[[users]]\nname = "shop"\nrole = "ingest"\nroom = "shop"\n')
        file.write(f'token_sha256 = "{token_digest(b"shop")}"\n')
    wait_for(lambda: send("shop").status_code != 401, 10)
    assert send("operate-all", "shop").status_code == 403
    refused = send("shop", "bank", "shop").json()["partialSuccess"]
    assert "not for bank" in refused["errorMessage"]
    wait_for(lambda: site.get("/series", room="shop")["total"], 10)
    assert site.get("/series", room="bank")["total"] == 0


@pytest.mark.parametrize("user", USERS)
async def test_mcp_publishes_only_within_its_tokens_rights(site, user):
    role, scope = USERS[user]
    settings = Settings.load(nats__url=site.nats_url)
    server = create_server(site.url, as_user(user), settings, allow_writes=True)
    calls = {
        "register_prediction": ({"predicted_value": 1, "confidence": 0.1}, ("operate", "admin")),
        "report_reading": ({"value": 500}, ("ingest", "admin")),
    }
    async with Client(server) as agent:
        for (tool, (given, roles)), room in product(calls.items(), (OWN, HIDDEN)):
            series = {"room": f"{room}/pump", "event_type": "heat"}
            result = await agent.call_tool(tool, given | series)
            may = role in roles and (scope == "all" or room == OWN)
            assert result.is_error != may, (tool, room, result.content)


async def test_through_mcp_a_user_predicts_under_their_own_name_and_is_told_a_cause(site):
    settings = Settings.load(nats__url=site.nats_url)
    server = create_server(site.url, as_user("operate-own"), settings, allow_writes=True)
    said = {"room": f"{OWN}/fan", "event_type": "heat", "probability": 0.5}
    async with Client(server) as agent:
        made = await agent.call_tool("register_prediction", said)
        model = await agent.call_tool("register_prediction", said | {"predictor": "operate-own/b"})
        series = {"room": f"{OWN}/pump", "event_type": "flow", "predictor": "of both"}
        posing = await agent.call_tool("register_prediction", series | {"probability": 0.5})
        withdrawing = await agent.call_tool("withdraw_prediction", series)
        (refusal,) = (await agent.call_tool("post_in_lounge", {"text": "hello"})).content
    assert made.structured_content["predictor"] == "operate-own"
    assert model.structured_content["predictor"] == "operate-own/b"
    for refused in (posing, withdrawing):
        assert "can predict only as operate-own" in refused.content[0].text
    assert refusal.text.endswith(f"403: a post needs the incident_id of one in {OWN}")


async def test_no_tool_of_mcp_shows_a_reader_another_subtree(site):
    async def answers(user):
        found, settings = {}, Settings.load(nats__url=site.nats_url)
        async with Client(
            create_server(site.url, as_user(user), settings, allow_writes=False)
        ) as agent:
            for tool, room in product((await agent.list_tools()).tools, (OWN, HIDDEN)):
                values = site.values_for(room) | {"words": "pump"}
                needed = {name: values[name] for name in tool.input_schema.get("required", ())}
                result = await agent.call_tool(tool.name, needed)
                found[tool.name] = found.get(tool.name, "") + str(result.structured_content or "")
        return found

    to_admin, to_reader = await answers(ADMIN), await answers("read-own")
    assert {tool for tool, text in to_admin.items() if "hidden" not in text} == {"browse_rooms"}
    assert all(OWN in text and "hidden" not in text for text in to_reader.values()), to_reader
