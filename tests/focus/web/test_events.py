"""Change events by NATS, the API and the command line, beside a user's stream on `events.>`."""

import asyncio
import json

import nats
from typer.testing import CliRunner

from collective_services.tools.cli import app
from tests.harness.focus.live import LiveFocus
from tests.harness.system import wait_for


def with_jetstream(url, use):
    async def run():
        async with await nats.connect(url) as client:
            return await use(client.jetstream())

    return asyncio.run(run())


def test_events_arrive_by_every_way_and_a_users_stream_is_left_alone(nats_server, tmp_path):
    def send(subject, payload):
        body = json.dumps(payload).encode()
        return with_jetstream(nats_server.url, lambda js: js.publish(subject, body)).stream

    def texts(**query):
        return [each["text"] for each in focus.get("/events", **query)["events"]]

    def run(*arguments):
        return CliRunner().invoke(app, [*arguments, "--port", str(focus.port)])

    with_jetstream(nats_server.url, lambda js: js.add_stream(name="THEIRS", subjects=["events.>"]))
    with LiveFocus(nats_server, tmp_path) as focus:
        wait_for(lambda: focus.get("/events"))
        assert send("events.orders.created", {"order": 1}) == "THEIRS"
        send("events.shop.v1%2E2", {"text": "first", "ts": 1_767_000_000})
        with_jetstream(nats_server.url, lambda js: js.delete_stream("THEIRS"))
        assert send("events.pay", {"text": "second", "ts": "2026-01-01T00:00"}) == "RESULTS"
        wait_for(lambda: texts() == ["second", "first"], 20)

        noted = run("event", "shop", "third", "--kind", "deploy").output
        assert "Noted for shop" in noted and "Warning:" in noted and "series matches shop" in noted
        assert "Noted for every room" in run("event", "fourth").output
        assert texts(room="shop/v1.2/api") == ["fourth", "third", "first"]
        assert texts(since="2025-12-31T00:00Z", until="2026-01-02T00:00Z") == ["second"]
        assert "deploy" in run("events").output
        assert "ts: Input should" in run("event", "fifth", "--at", "noon").output
