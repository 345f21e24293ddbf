"""What the two services add to their cores: metrics, and `forecasts.>`."""

import asyncio
import json
from contextlib import ExitStack

import httpx
import nats

from tests.harness.system import Replica, wait_for

BATCH = [
    {"room": room, "event_type": "flow", "value": value, "ts": 1_700_000_000 + second}
    for room in ("fan", "pump")
    for second, value in [(20, 6), (0, 5)]
]
LATE = [reading | {"value": 7, "ts": reading["ts"] + 10} for reading in BATCH[1::2]]


async def forecasts_for_the_batch(url):
    async with await nats.connect(url) as client:
        forecasts = await client.subscribe("forecasts.>")
        for message in (BATCH, LATE):
            await client.jetstream().publish("readings.plant", json.dumps(message).encode())
        return [await forecasts.next_msg(60) for _ in range(2)]


def test_forecasts_and_counts_reach_a_plain_client(nats_server, tmp_path):
    config = tmp_path / "collective.toml"
    config.write_text('[rooms."plant.pump"]\nforecasts = true')
    with ExitStack() as running:
        replicas = [
            running.enter_context(Replica(name, nats_server.url, tmp_path, config=config))
            for name in ("focus", "comparator", "predictor", "sensor")
        ]
        wait_for(lambda: all(httpx.get(f"{each.url}/readyz").is_success for each in replicas))
        messages = asyncio.run(forecasts_for_the_batch(nats_server.url))
        assert {message.subject for message in messages} == {"forecasts.plant.pump.flow"}
        assert [json.loads(message.data)["actual"] for message in messages] == [5, 6]
        for line in (
            'collective_readings_total{room="plant/pump"} 3.0',
            'collective_skipped_total{reason="late"} 2.0',
        ):
            wait_for(
                lambda line=line: line in httpx.get(f"{replicas[1].url}/metrics").text, 30, line
            )
