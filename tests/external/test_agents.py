"""The official A2A client and the examples, against a real system that needs a token."""

import asyncio
import json
import sys
import time
from contextlib import asynccontextmanager

import httpx
import nats
import numpy as np
import pytest
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.helpers import get_data_parts, new_data_message, new_text_message
from a2a.types import Role, SendMessageRequest

import collective_ai
from collective_ai.runtime.settings.users import token_digest
from tests.harness.programs import ROOT, run
from tests.harness.system import (
    COLLECTIVE,
    System,
    collective,
    free_ports,
    variables_for,
    wait_for,
)

TOKEN = "of-the-admin"
CARD = "/.well-known/agent-card.json"
CONFIG = f"""
[http]
token = "{TOKEN}"
user_header = "X-User"
trusted_proxies = ["127.0.0.1"]
[rooms.mill]
forecasts = true
""" + "".join(
    f'[[users]]\nname = "{role}"\nrole = "{role}"\nroom = "plant"\n'
    f'token_sha256 = "{token_digest(role.encode())}"\n'
    for role in ("read", "operate")
)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class Site(System):
    def start(self):
        self.http.headers.update(bearer(TOKEN))
        super().start()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("agents"), "--no-refit", config=CONFIG) as site:
        yield site


def start_a2a(site, programs, *flags):
    port = free_ports()
    options = ["--listen", port, "--port", site.port, "--config", site.config, *flags]
    programs.start(f"a2a-{port}", *COLLECTIVE, "a2a", *options)
    wait_for(lambda: httpx.get(f"http://127.0.0.1:{port}/readyz"))
    return f"http://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def a2a_url(site, programs):
    return start_a2a(site, programs, "--allow-writes", "--nats", site.nats_url)


@asynccontextmanager
async def skills(url, token=TOKEN, headers=None):
    """A function that runs a skill or, given none, sends `raw` as text."""

    async def call(skill=None, raw=None, **arguments):
        message = new_data_message({"skill": skill, **arguments}, role=Role.ROLE_USER)
        message = new_text_message(raw, role=Role.ROLE_USER) if skill is None else message
        (reply,) = [each async for each in client.send_message(SendMessageRequest(message=message))]
        return get_data_parts(reply.message.parts)[0]

    async with httpx.AsyncClient(headers=headers or bearer(token), timeout=60) as http:
        client = await create_client(url, ClientConfig(httpx_client=http))
        yield call


async def until(key, call, skill, **arguments):
    while not (answer := await call(skill, **arguments)).get(key):
        assert "error" not in answer, answer
        await asyncio.sleep(0.1)
    return answer


async def test_the_official_client_goes_from_a_prediction_to_its_outcome(a2a_url):
    series = {"room": "plant/oven", "event_type": "heat"}
    async with skills(a2a_url) as call:
        said = {"predicted_value": 42, "confidence": 0.9, "predictor": "baker"}
        made = await call("register_prediction", **series, **said)
        which = series | {"prediction_id": made["prediction_id"]}
        assert (await call("await_outcome", **which, wait_seconds=1))["outcome"] is None
        await call("report_reading", **series, value=70)
        outcome = await until("outcome", call, "await_outcome", **which)
        assert (outcome["outcome"], outcome["actual"], outcome["predictor"]) == (
            "miss",
            70,
            "baker",
        )

        queue = await until("incidents", call, "focus_queue", room="plant/oven")
        incident = {"incident_id": queue["incidents"][0]["incident_id"]}
        await call("add_note", **incident, text="the door was open")
        explained = await call("explain_incident", **incident)
        assert "heat" in explained["story"]
        assert [each["by"] for each in explained["notes"]] == ["an agent, through A2A"]
        curve = await call(raw=json.dumps({"skill": "forecast", "points": 3} | series))
        assert [each["predicted"] for each in curve["points"]] == pytest.approx([70] * 3)


async def test_a_bad_request_is_told_its_fault(a2a_url):
    async with skills(a2a_url) as call:
        for text in ("what is wrong?", "[1]", '{"skill": ["forecast"]}'):
            assert "Send one JSON object" in (await call(raw=text))["error"]
        assert "event_type" in (await call("forecast", room="plant"))["error"]
        assert "take rom" in (await call("focus_queue", rom="plant"))["error"]
        unknown = await call("explain_incident", incident_id="nothing")
        assert unknown["error"].startswith("Collective answered 404: there is no incident")


async def test_each_caller_has_the_rights_of_its_own_token(a2a_url):
    async def may(token, skill, **arguments):
        async with skills(a2a_url, token) as call:
            return "error" not in await call(skill, **arguments)

    said = {"event_type": "speed", "predicted_value": 1, "confidence": 0.1}
    cases = [(token, room) for token in ("read", "operate") for room in ("plant/fan", "yard")]
    reads = [may(token, "list_gaps", room=room) for token, room in cases]
    writes = [may(token, "register_prediction", room=room, **said) for token, room in cases]
    assert await asyncio.gather(*reads) == [True, False, True, False]
    assert await asyncio.gather(*writes) == [False, False, True, False]
    async with httpx.AsyncClient(base_url=a2a_url, headers=bearer("a guess")) as http:
        assert (await http.get(CARD)).status_code == (await http.post("/")).status_code == 401


async def test_a_user_whom_the_proxy_signed_in_has_their_own_rights_too(a2a_url):
    async with skills(a2a_url, headers={"X-User": "read"}) as call:
        assert "error" not in await call("list_gaps", room="plant/fan")
        assert "read has rights in plant" in (await call("list_gaps", room="yard"))["error"]


async def test_by_default_it_only_reads_and_stays_on_loopback(site, programs):
    url = await asyncio.to_thread(start_a2a, site, programs)
    async with httpx.AsyncClient(headers=bearer(TOKEN)) as http:
        card = await A2ACardResolver(http, url).get_agent_card()
    assert [each.url for each in card.supported_interfaces] == [url] and card.security_requirements
    assert {tag for skill in card.skills for tag in skill.tags} == {"read"}
    async with skills(url) as call:
        assert "The skills are" in (await call("post_in_lounge", name="me"))["error"]
    exposed = ["--host", "0.0.0.0", "--listen", free_ports(), "--port", site.port]
    assert "needs a token" in collective("a2a", *exposed).stderr


async def test_the_agent_framework_example_learns_its_outcome(site, a2a_url):
    example = [sys.executable, ROOT / "examples/agent-framework/predict.py", "plant/kiln", "heat"]
    options = ["42", "--in-seconds", "0.5", "--url", a2a_url]
    variables = variables_for({"http__token": TOKEN})
    output = asyncio.create_task(asyncio.to_thread(run, *example, *options, env=variables))
    async with collective_ai.connect(site.nats_url) as client:
        while not output.done():
            await client.observe("plant/kiln", "heat", 42.5)
            await asyncio.wait([output], timeout=0.2)
    assert output.result().strip() == "hit: predicted 42.0, read 42.5"


async def test_the_statsforecast_example_takes_over_a_cycle(site, programs):
    season, count, series = 6, 70, {"room": "mill", "event_type": "load"}
    noise = np.random.default_rng(0).normal(size=count)
    values = 50 + np.resize([0, 30, 10, 40, 5, 20], count) + noise
    example = [sys.executable, ROOT / "examples/forecaster/forecaster.py", "mill"]
    options = ["--season", season, "--steps", 3, "--nats", site.nats_url]
    forecaster = programs.start("forecaster", *example, *options)
    wait_for(lambda: "Following" in programs.log("forecaster") or forecaster.process.poll())
    start, published = round(time.time()) - 60 * count, []
    async with (
        collective_ai.connect(site.nats_url) as client,
        await nats.connect(site.nats_url) as bus,
    ):
        forecasts, curves = [
            await bus.subscribe(f"{r}.mill.>") for r in ("forecasts", "predictions")
        ]
        await bus.flush()
        for step, value in enumerate(values):
            await client.observe(*series.values(), value, start + 60 * step)
            published.append(json.loads((await forecasts.next_msg(60)).data))
            if step >= 3 * season:
                await curves.next_msg(60)
        curve = await client.forecast(*series.values(), 120, points=2)
    assert {each["forecaster"] for each in published[-10:] + curve["points"]} == {"statsforecast"}
    assert np.mean([abs(each["actual"] - each["predicted"]) for each in published[-10:]]) < 2
    (standing,) = site.get("/forecast", **series)["forecasters"]
    assert standing["error"] < 0.2 * standing["built_in_error"]
    shown = collective("forecast", *series.values(), "--port", site.port, "--config", site.config)
    assert "statsforecast  serving" in shown.stdout
