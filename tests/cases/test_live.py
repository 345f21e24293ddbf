"""What the two services add to their cores: metrics, and `forecasts.>`."""

import asyncio
import json

import httpx
import nats

from tests.system import System


def test_forecasts_and_counts_reach_a_plain_client(tmp_path):
    async def forecasts_for(batch):
        async with await nats.connect(system.nats_url) as client:
            forecasts = await client.subscribe("forecasts.>")
            await client.jetstream().publish("readings.plant", json.dumps(batch).encode())
            return [await forecasts.next_msg(60) for _ in range(2)]

    batch = [
        {"room": room, "event_type": "flow", "value": value, "ts": 1_700_000_000 + second}
        for room in ("fan", "pump")
        for second, value in [(0, 5), (20, 6), (10, 7)]
    ]
    with System(tmp_path, config='[rooms."plant.pump"]\nforecasts = true') as system:
        messages = asyncio.run(forecasts_for(batch))
        system.wait_for_readings(6)
        url = next(s["url"] for s in system.get("/status")["services"] if s["name"] == "comparator")
        text = httpx.get(f"{url}/metrics").text
    assert {message.subject for message in messages} == {"forecasts.plant.pump.flow"}
    assert [json.loads(message.data)["actual"] for message in messages] == [5, 6]
    assert 'collective_readings_total{room="plant/pump"} 3.0' in text
    assert 'collective_skipped_total{reason="late"} 2.0' in text
