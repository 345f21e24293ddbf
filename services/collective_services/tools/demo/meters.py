"""Slow meters with a working week: what a new site would take weeks to learn alone."""

import asyncio
import time

import numpy as np
import orjson

from collective_ai.runtime.arrays import Floats
from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.times import DAY_SECONDS

CADENCE_SECONDS = 900
HOUR_SECONDS = 3600
FIRST_MONDAY = 4 * DAY_SECONDS  # of the epoch
# By event type: the unit, and the hours in which it is high.
METERS = {"power": ("kW", (6, 22)), "steam": ("t/h", (4, 9)), "water": ("m³/h", (17, 20))}
WEEKEND_SHARE = 0.5


async def publish_meters(bus: Bus, days: float, seed: int) -> None:
    """So many days of history, then live readings until cancelled."""
    random = np.random.default_rng(seed)
    # Each site's room has a name of its own, so that it can be handed to another.
    subject = f"{bus.subjects.readings}.plant1.meters{seed + 1}"
    size = random.uniform(50, 150)
    due = (time.time() - days * DAY_SECONDS) // CADENCE_SECONDS * CADENCE_SECONDS
    while True:
        times = np.arange(due, time.time(), CADENCE_SECONDS, dtype=np.float64)[:1000]
        batch = [
            {"event_type": event_type, "unit": unit, "ts": ts, "value": round(size * value, 2)}
            for event_type, (unit, hours) in METERS.items()
            for ts, value in zip(
                times.tolist(), random.normal(_load(times, *hours), 0.02).tolist(), strict=True
            )
        ]
        if batch:
            await bus.append(subject, orjson.dumps(batch))
            due = times[-1] + CADENCE_SECONDS
        await asyncio.sleep(max(0, due - time.time()))


def _load(times: Floats, from_hour: int, until_hour: int) -> Floats:
    day, seconds = np.divmod(times - FIRST_MONDAY, DAY_SECONDS)
    is_on = (from_hour * HOUR_SECONDS <= seconds) & (seconds < until_hour * HOUR_SECONDS)
    return np.asarray(0.5 + is_on * np.where(day % 7 < 5, 1, WEEKEND_SHARE), np.float64)
