"""What each feature costs through the API, MCP and the client, in a fleet with a busy past.

python -m benchmarks.speed.features [SERIES ...]

For every ten series there is an incident, a silence, a line of the audit list and a predictor.
"""

import asyncio
import sys
import tempfile
import time
from pathlib import Path

from mcp import Client

import collective_ai
from benchmarks.speed.calls import ONE, ROUNDS, write_fleet
from benchmarks.speed.cpu import cpu_seconds
from collective_ai.runtime.nats.results_log import results_entry
from collective_ai.runtime.settings import Settings
from collective_services.tools.mcp.server import create_server
from tests.harness.focus.entries import gap, silence
from tests.harness.system import System, wait_for

MATCH = {"match": 'event_type=~"s[12]"'}
REQUESTS = [
    ("/status", {}),
    ("/queue", {}),
    ("/audit", {}),
    ("/actions", {"standing": True}),
    ("/series/matching", MATCH),
    ("/rules", MATCH),
    ("/search", {"q": "unit7"}),
    ("/rooms/overview", {"room": "site"}),
    ("/predictors", {}),
    ("/predictors/agent0", {}),
    ("/consensus", ONE),
    ("/forecast", {**ONE, "horizon_seconds": 86_400, "points": 1000}),
    ("/export", {"room": "site"}),
    ("/export", {"room": "site", "what": "forecasts", "format": "parquet"}),
    ("/export", {"room": "site", "what": "gaps"}),
    ("/export", {"room": "site", "what": "incidents", "format": "xlsx"}),
    ("/report", {"room": "site"}),
    ("/tunings/preview", {"room": "site/line0", "sensitivity": 2}),
]
TOOLS = [
    ("browse_rooms", {"room": "site"}),
    ("focus_queue", {}),
    ("list_predictors", {}),
    ("register_prediction", {**ONE, "predicted_value": 51, "confidence": 0.9}),
]
MEASURED_SECONDS, REPEATS_MAX = 0.2, 10


async def measure(system, label, call):
    """The CPU time is that of the services, the server and this process."""

    def spent():
        return sum(cpu_seconds(system).values())

    before, own, began, count = spent(), time.process_time(), time.monotonic(), 0
    while count < REPEATS_MAX and time.monotonic() - began < MEASURED_SECONDS:
        await call()
        count += 1
    wall, own = time.monotonic() - began, time.process_time() - own
    cpu = spent() - before + own
    print(f"  {label}: {wall / count * 1e3:.0f} ms, CPU {cpu / count * 1e3:.0f} ms", flush=True)


def fill(system, folder, series):
    write_fleet(path := folder / "fleet.csv", series)
    system.collective("publish", path, "--room", "site").check_returncode()
    now, entries, predictions = time.time(), [], []
    for n in range(series // 10):
        room = f"site/line{n // 100}/unit{n % 100}"
        muting = silence(room, now + 86_400, 3600)
        audit = {"type": "audit", "audit_id": str(n), "time": now, "user": "ops", "room": room}
        entries += [muting, audit | {"what": "silence", "action_id": muting["action_id"]}]
        entries.append(gap(f"{room}/s0", now - 100 * n, arrival=now))
        predictions.append({"predicted_value": 51, "confidence": 0.9, "predictor": f"agent{n}"})
    parts = (entries[at : at + 900] for at in range(0, len(entries), 900))
    system.publish(("collective.results.test", results_entry(part)) for part in parts)
    one = f"{ONE['room']}/{ONE['event_type']}".replace("/", ".")
    system.publish((f"predictions.{one}", each) for each in predictions)
    system.publish([(f"readings.{one}", {"value": 51})])
    system.wait_for_readings(series * ROUNDS + 1, 600)
    wait_for(lambda: system.get("/predictors")["predictors"])
    time.sleep(3)  # the learner is not waited for


async def measure_all(system):
    def get(route, query):
        system.http.get(route, params=query, timeout=600).raise_for_status()

    for route, query in REQUESTS:
        label = " ".join([route, *(query[key] for key in ("what", "format") if key in query)])
        await measure(system, label, lambda: asyncio.to_thread(get, route, query))  # noqa: B023
    settings = Settings(nats={"url": system.nats_url})
    async with Client(create_server(system.url, {}, settings, allow_writes=True)) as agent:

        async def call(tool, arguments):
            answer = await agent.call_tool(tool, arguments)
            assert not answer.is_error, answer

        for tool, arguments in TOOLS:
            await measure(system, f"MCP {tool}", lambda: call(tool, arguments))  # noqa: B023
    async with collective_ai.connect(system.nats_url) as client:
        curve = [(time.time() + 60 * n, 51.0) for n in range(1, 1001)]
        await measure(system, "client.predictors", client.predictors)
        await measure(
            system, "client.predict_curve", lambda: client.predict_curve(*ONE.values(), curve, 0.9)
        )


if __name__ == "__main__":
    for size in [int(each) for each in sys.argv[1:]] or [2000, 20_000]:
        print(f"{size:,} series")
        with tempfile.TemporaryDirectory() as scratch, System(Path(scratch) / "live") as live:
            fill(live, Path(scratch), size)
            asyncio.run(measure_all(live))
