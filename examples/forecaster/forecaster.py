"""An outside forecaster: after each reading of a room, it publishes a curve of the next ones.

    pip install statsforecast                    # or, for --model chronos: chronos-forecasting
    python forecaster.py plant1/pump --season 24

It learns from `forecasts.>`, which has each reading as it was judged, so the room needs
`forecasts = true`. `collective forecast plant1/pump temperature` shows whether it is serving.
"""

import argparse
import asyncio
import json
from collections import defaultdict, deque
from datetime import datetime

import nats
import numpy as np

import collective_ai

READINGS_MAX = 512  # kept of each series
CONFIDENCE = 0.8


def statsforecast_model(season):
    """Exponential smoothing with an additive season. Returns a function like `chronos_model`'s."""
    from statsforecast.models import AutoETS

    model = AutoETS(season_length=season, model="ANA" if season > 1 else "ANN")

    def forecast(values, steps):
        found = model.forecast(values, steps, level=[80])
        return zip(found["mean"], found["lo-80"], found["hi-80"], strict=True)

    return forecast


def chronos_model(_season):
    """A pretrained model of 9 million weights. Its function gives (value, lower, upper) by step."""
    import torch
    from chronos import BaseChronosPipeline

    pipeline = BaseChronosPipeline.from_pretrained("amazon/chronos-bolt-tiny")

    def forecast(values, steps):
        quantiles, _ = pipeline.predict_quantiles(torch.tensor(values), steps, [0.5, 0.1, 0.9])
        return quantiles[0].tolist()

    return forecast


MODELS = {"statsforecast": statsforecast_model, "chronos": chronos_model}


async def main(options):
    forecast = MODELS[options.model](options.season)
    history = defaultdict(lambda: deque(maxlen=READINGS_MAX))
    newest = {}  # By series. While a curve is computed, only the last reading keeps its turn.
    has_news = asyncio.Event()

    async def remember(message):
        reading = json.loads(message.data)
        series = reading["room"], reading["event_type"]
        history[series].append(reading["actual"])
        if reading["cadence_seconds"] and len(history[series]) > max(3 * options.season, 16):
            newest[series] = reading
            has_news.set()

    async def publish(series, reading):
        steps = await asyncio.to_thread(forecast, np.array(history[series]), options.steps)
        now, cadence = datetime.fromisoformat(reading["ts"]).timestamp(), reading["cadence_seconds"]
        points = [(now + cadence * n, *map(float, step)) for n, step in enumerate(steps, 1)]
        await client.predict_curve(*series, points, CONFIDENCE, predictor=options.model)

    async with (
        collective_ai.connect(options.nats) as client,
        await nats.connect(options.nats) as bus,
    ):
        await bus.subscribe(f"forecasts.{options.room.replace('/', '.')}.>", cb=remember)
        await bus.flush()
        print(f"Following {options.room}", flush=True)
        while await has_news.wait():
            has_news.clear()
            for series in list(newest):
                await publish(series, newest.pop(series))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Compete to forecast the series of a room.")
    parser.add_argument("room")
    parser.add_argument("--model", choices=MODELS, default="statsforecast")
    parser.add_argument("--season", type=int, default=1, help="readings in a cycle, if it has one")
    parser.add_argument("--steps", type=int, default=12, help="readings that a curve covers")
    parser.add_argument("--nats", default="nats://127.0.0.1:4222")
    asyncio.run(main(parser.parse_args()))
