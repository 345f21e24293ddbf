"""Rounds of the council, against a local server that speaks the chat completions API."""

import asyncio
import json
from collections import Counter
from contextlib import asynccontextmanager

import pytest

from collective_ai.runtime.settings import Settings, SettingsError
from collective_ai.runtime.settings.council import CouncilSettings
from collective_services.focus.council.diagnosis import diagnose
from collective_services.focus.council.io.deliberation import deliberate
from collective_services.focus.council.personas import PERSONAS
from tests.harness.focus.entries import FocusDriver, fault

NAMES = [persona.name for persona in PERSONAS]


@pytest.fixture
def incident():
    driver = FocusDriver()
    driver.feed(*fault(kind="stuck"))
    return driver.focus.store.queue(1)[0]


def completion(text):
    return 200, {"choices": [{"message": {"content": text}}]}


@asynccontextmanager
async def model(answer, **settings):
    """`answer` takes a persona's name. Yields settings, and the requests as they come."""
    requests, names = [], {each.brief[:20]: each.name for each in PERSONAS}

    async def serve(reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
        body = json.loads(await reader.readexactly(int(head.split("length:")[1].split()[0])))
        requests.append((head, body))
        try:
            status, reply = await answer(names.get(body["messages"][0]["content"][:20], "own"))
            writer.write(f"HTTP/1.0 {status} \r\n\r\n{json.dumps(reply)}".encode())
        finally:
            writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        endpoint = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1/"
        yield CouncilSettings(endpoint=endpoint, model="small", **settings), requests


async def test_with_no_model_each_answer_is_the_computed_finding(incident):
    settings = CouncilSettings(personas={"electrician": "You suspect the wiring."})
    deliberation = await deliberate(settings, incident, "Why?", debate=True)
    [answers] = deliberation["rounds"]
    assert [each["persona"] for each in answers] == [*NAMES, "electrician"]
    assert {each["source"] for each in answers} == {"persona-fallback"}
    assert "froze" in answers[0]["text"]
    assert "needs a language model" in deliberation["debate_skipped"]


async def test_a_debate_is_one_more_round_and_leaves_the_vote_alone(incident):
    everyone = asyncio.Barrier(6)  # Nobody is answered until all have asked.

    async def answer(name):
        await everyone.wait()
        return completion(f"{name} says fleet_wide " + "x" * 2000)

    async with model(answer, personas={"own": "Mine."}, api_key="key") as (settings, requests):
        deliberation = await deliberate(settings, incident, "Is it the weather?", debate=True)
    assert deliberation["diagnosis"] == diagnose(incident)
    for answers in deliberation["rounds"]:
        assert [each["text"].split()[0] for each in answers] == [*NAMES, "own"]
        assert {each["source"] for each in answers} == {"model-unverified"}
    assert requests[0][0].startswith("post /v1/chat/completions ")
    assert "authorization: bearer key" in requests[0][0]
    prompts = [body["messages"][1]["content"] for _, body in requests]
    assert [prompt.count(" says ") for prompt in prompts] == [0] * 6 + [6] * 6
    assert all("Is it the weather?" in each and "x" * 1200 not in each for each in prompts)


async def test_a_failure_falls_back_and_says_so(incident):
    replies = dict(zip(NAMES, [completion("Yes."), (500, {}), (200, []), completion(" ")]))  # noqa: B905

    async def answer(name):
        return replies.get(name) or await asyncio.Future()

    async with model(answer, deadline_seconds=1.5) as (settings, _):
        deliberation = await deliberate(settings, incident, "Why?", debate=True)
    [answers] = deliberation["rounds"]
    assert [each["fallback_reason"] for each in answers] == [
        None,
        "the model's server answered 500",
        "the model's reply was not a chat completion",
        "the model's answer was empty",
        "the model took over 1.5 s",
    ]
    assert {each["source"] for each in answers[1:]} == {"persona-fallback"}
    assert "it gave 1" in deliberation["debate_skipped"]


async def test_a_reasoning_model_is_asked_in_its_own_terms(incident):
    error = {"message": "Send max_completion_tokens.", "param": "max_tokens"}
    unknown = {"message": "No such model for the key sk-1.", "code": "model_not_found"}
    unfinished = {"choices": [{"message": {"content": None}, "finish_reason": "length"}]}
    seconds = {NAMES[0]: (404, {"error": unknown}), NAMES[1]: (200, unfinished)}
    asked = set()

    async def answer(name):
        is_first = name not in asked
        asked.add(name)
        return (400, {"error": error}) if is_first else seconds.get(name, completion("Yes."))

    async with model(answer) as (settings, requests):
        [answers] = (await deliberate(settings, incident, "Why?", debate=False))["rounds"]
    assert [each["fallback_reason"] for each in answers] == [
        "the model's server answered 404 (model_not_found)",
        "the model ran out of tokens: raise council.answer_tokens_max",
        *[None] * 3,
    ]
    limits = [(body.get("max_tokens"), body.get("max_completion_tokens")) for _, body in requests]
    assert Counter(limits) == {(300, None): 5, (None, 4300): 5}


def test_an_endpoint_needs_a_model():
    with pytest.raises(SettingsError, match="needs a `model`"):
        Settings.load(council__endpoint="http://127.0.0.1/v1")
