"""Every route, with every role: nothing is read or changed beyond a user's rights."""

import time
from itertools import product

import httpx
import pytest
from mcp import Client
from typer.testing import CliRunner

from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.users import token_digest
from collective_services.tools.cli import app
from collective_services.tools.mcp.server import create_server
from tests.harness.system import Replica, System, wait_for

ADMIN = "clé-of-the-admin"
OWN, HIDDEN = "plant/open", "plant/hidden"
ROLES = ("read", "operate", "ingest", "admin")
USERS = {f"{role}-{scope}": (role, scope) for role in ROLES for scope in ("all", "own")}
CONFIG = f"""
[http]
token = "{ADMIN}"
user_header = "X-User"
trusted_proxies = ["127.0.0.2"]
[rooms.plant]
invalid_values = [500]
[[users]]
name = "*"
role = "read"
room = "{OWN}"
""" + "".join(
    f'[[users]]\nname = "{name}"\nrole = "{role}"\nroom = "{OWN * (scope == "own")}"\n'
    f'token_sha256 = "{token_digest(name.encode())}"\n'
    for name, (role, scope) in USERS.items()
)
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


def as_user(name):
    return {"Authorization": f"Bearer {name}".encode()}


class Site(System):
    def start(self):
        self.http.headers.update(as_user(ADMIN))
        super().start()

    def call(self, user, method, path, **options):
        return self.http.request(method, path, headers=as_user(user), **options)

    def incident_in(self, room):
        found = self.get("/incidents")["incidents"]
        return next((each["incident_id"] for each in found if each["room"] == room), None)

    def routes(self):
        paths = self.get("/openapi.json")["paths"]
        return [
            (method.upper(), path.removeprefix("/api/v1"), operation)
            for path, methods in paths.items()
            for method, operation in methods.items()
        ]

    def values_for(self, room):
        action = {"room": room, "duration_seconds": 1}
        return {
            "room": f"{room}/pump",
            "event_type": "heat",
            "incident_id": self.incident_in(f"{room}/pump"),
            "action": "acknowledge",
            "action_id": self.http.post("/silences", json=action).json()["action_id"],
            "since": "2020-01-01T00:00:00Z",
            "wait_seconds": 0,
        }


class Anything(dict):
    def __missing__(self, _):
        return "x"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Each subtree has an incident of its own, and one more spans both."""
    with Site(tmp_path_factory.mktemp("rights"), "--no-refit", config=CONFIG) as site:
        now = time.time()
        faults = [("open.fan", 500), ("hidden.fan", 500), ("open.pump", 250), ("hidden.pump", 0)]
        for count, (room, age) in enumerate(faults, 1):
            event_type = "speed" if "fan" in room else "heat"
            reading = {"event_type": event_type, "value": 500, "ts": now - age}
            site.publish([(f"readings.plant.{room}", reading)])
            site.wait_for_readings(count)
        for room in ("plant", f"{OWN}/pump", f"{HIDDEN}/pump"):
            incident = site.incident_in(room)
            assert incident, [each["story"] for each in site.get("/incidents")["incidents"]]
            site.http.post("/council", json={"incident_id": incident, "publish": True})
            site.http.post(f"/incidents/{incident}/acknowledge", json={"comment": room})
            site.http.post(f"/incidents/{incident}/notes", json={"text": room})
        site.http.post("/events", json={"room": HIDDEN, "text": "hidden work"})
        wait_for(lambda: site.get("/series")["total"] == len(faults))
        yield site


def reads(site, room):
    """Each GET route with the least that it needs, and with each room that could be asked for."""
    values = Anything(site.values_for(room))
    wide = Anything(values, incident_id=site.incident_in("plant"))
    for method, path, operation in site.routes():
        parameters = [each for each in operation.get("parameters", ()) if each["in"] == "query"]
        needed = [e["name"] for e in parameters if e["required"] or e["name"] == "wait_seconds"]
        query = {name: values[name] for name in needed}
        has_room = any(each["name"] == "room" for each in parameters)
        rooms = [{}, *({"room": each} for each in ("plant", room, values["room"]) if has_room)]
        for filled in {path.format_map(values), path.format_map(wide)} if method == "GET" else ():
            yield from ((filled, query | each) for each in rooms)


def test_a_reader_of_one_subtree_sees_nothing_of_another(site):
    shown_to_admin, shown_of_own = set(), set()
    for path, query in [*reads(site, OWN), *reads(site, HIDDEN)]:
        if "hidden" in site.http.get(path, params=query).text:
            shown_to_admin.add(path)
        for user in ("read-own", "admin-own"):
            reply = site.call(user, "GET", path, params=query)
            assert reply.status_code < 500, (path, query, reply.text)
            is_echo = reply.status_code == 403 and "hidden" in query.get("room", "")
            assert is_echo or "hidden" not in reply.text, (path, query)
            shown_of_own |= {path} if reply.is_success and OWN in reply.text else set()
        as_sender = site.call("ingest-all", "GET", path, params=query)
        assert as_sender.status_code == (200 if path == "/me" else 403)
        assert site.call("read-all", "GET", path, params=query).status_code != 403
    lists = {"/queue", "/gaps", "/series", "/actions", "/audit", "/history/groups", "/rooms"}
    assert lists <= shown_to_admin & shown_of_own


def test_counts_are_those_of_the_subtree(site):
    def get(path):
        return site.call("read-own", "GET", path).json()

    assert get("/series")["total"] == get("/series/tree")["series_count"] == 2
    assert sorted(each["member_count"] for each in get("/queue")["incidents"]) == [1, 1]
    assert {each["member_count"] for each in get("/history/groups")["groups"]} == {1}
    assert get("/status").keys() == {"ready", "storing", "services", "warnings"}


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
    assert site.http.get("/me", headers=posing).json()["name"] == "read-own"
    proxy = httpx.Client(transport=httpx.HTTPTransport(local_address="127.0.0.2"), headers=headers)
    with proxy, Replica("focus", site.nats_url, tmp_path, config=site.config) as standby:
        for url in (site.url, standby.url):
            me = proxy.get(f"{site.url}/api/v1/me").json()
            assert me == {"name": "Zoë", "role": "read", "room": OWN}
            queue = wait_for(lambda: proxy.get(f"{url}/api/v1/queue").raise_for_status())  # noqa: B023
            assert OWN in queue.text
            assert "hidden" not in queue.text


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
        (refusal,) = (await agent.call_tool("post_in_lounge", {"text": "hello"})).content
    assert made.structured_content["predictor"] == "operate-own"
    assert refusal.text.endswith(f"403: a post needs the incident_id of one in {OWN}")
