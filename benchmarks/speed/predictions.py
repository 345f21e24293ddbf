"""How fast 100,000 open predictions of 1,000 predictors settle.

    python -m benchmarks.speed.predictions [--series 100] [--misses 0.1] [--page] [--in-process]

Live, the time runs from the first reading until the last outcome is stored on its stream.
In process, it is the CPU time of the cores alone.
"""

import argparse
import asyncio
import tempfile
import time
from pathlib import Path

import nats
import numpy as np
import orjson

from benchmarks.speed.cpu import cpu_seconds
from collective_ai.core.statement import statement_of
from collective_ai.runtime.frames.frame import Frame, FrameBuilder, RowKind
from collective_ai.runtime.names import series_name
from collective_ai.runtime.settings import Settings
from collective_services.tools.replay.loop import Loop
from tests.harness.system import System

PREDICTIONS, PREDICTORS, BATCH = 100_000, 1000, 1000


def scenario(options, now):
    """Predictions and readings, as the items of batches. A predictor has one for each time."""
    rng, predictions, readings = np.random.default_rng(0), [], {}
    for number, chance in enumerate(rng.random(PREDICTIONS).tolist()):
        series = number * options.series // PREDICTIONS
        step = number % (PREDICTIONS // options.series) // PREDICTORS
        where = {"room": f"site{series % 10}/unit{series}", "event_type": "heat"}
        readings[step, series] = where | {"value": 50.0, "ts": now + step}
        predictions.append(
            where
            | {"predicted_value": 70.0 if chance < options.misses else 50 + chance}
            | {"confidence": 0.9, "due": now + step, "horizon_seconds": 3600, "page": options.page}
            | {"predictor": f"agent{number % PREDICTORS}", "context": {"run": number}}
        )
    return predictions, [readings[key] for key in sorted(readings)]


def in_process(options):
    now, loop, builder = 1.8e9, Loop(Settings(learner={"refit": False})), FrameBuilder()
    predictions, readings = scenario(options, now)
    list(loop.feed(Frame.of([series_name("warm", "up")], 0, [now - 2, now - 1], [1.0, 2.0])))
    for each in predictions:
        name, statement = series_name(each["room"], "heat"), statement_of(each | {"in_curve": True})
        builder.add(name, now, statement, RowKind.PREDICTION)
    opening, builder = builder.build(), FrameBuilder()
    for each in readings:
        builder.add(series_name(each["room"], "heat"), each["ts"], each["value"], arrival=now)
    for verb, frame in (("opened", opening), ("settled", builder.build())):
        began = time.process_time()
        outcomes = sum(p.stream == "OUTCOMES" for s in loop.feed(frame) for p in s.publications)
        print(f"{verb} {PREDICTIONS / (time.process_time() - began):,.0f} a CPU-second")
    assert outcomes == PREDICTIONS


async def live(system, options):
    predictions, readings = scenario(options, time.time() - 1000)
    async with await nats.connect(system.nats_url) as client:
        stream = client.jetstream()

        async def send(root, items):
            for start in range(0, len(items), BATCH):
                await stream.publish(f"{root}.bench", orjson.dumps(items[start : start + BATCH]))

        async def opened():
            await send("predictions", predictions)
            await send("readings", [each | {"event_type": "end"} for each in readings[:1000]])
            await asyncio.to_thread(system.wait_for_readings, len(readings[:1000]), 600)

        async def settled():
            await send("readings", readings)
            while (await stream.stream_info("OUTCOMES")).state.last_seq < PREDICTIONS:
                await asyncio.sleep(0.05)

        for phase in (opened, settled):
            before, began = cpu_seconds(system), time.perf_counter()
            await phase()
            seconds, after = time.perf_counter() - began, cpu_seconds(system)
            costs = (
                f"{name} {1e6 * (after[name] - before[name]) / PREDICTIONS:.0f}" for name in after
            )
            print(
                f"{phase.__name__} {PREDICTIONS / seconds:,.0f}/s; CPU µs each:", ", ".join(costs)
            )
    found = system.get("/predictors")["predictors"]
    assert (len(found), sum(each["settled"] for each in found)) == (PREDICTORS, PREDICTIONS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=100)
    parser.add_argument("--misses", type=float, default=0.1, help="their share")
    parser.add_argument("--page", action="store_true", help="a miss is a gap, and pages")
    parser.add_argument("--in-process", action="store_true")
    options = parser.parse_args()
    if options.in_process:
        in_process(options)
        return
    with tempfile.TemporaryDirectory() as folder, System(Path(folder)) as system:
        asyncio.run(live(system, options))


if __name__ == "__main__":
    main()
