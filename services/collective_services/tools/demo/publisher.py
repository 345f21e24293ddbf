"""Publishes the simulated fleet as any user would: JSON on `readings.>`."""

import asyncio
import math
import time

import numpy as np
import orjson

from collective_ai.runtime.arrays import Floats
from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.settings import Settings
from collective_services.tools.demo.fleet import CADENCE_SECONDS, UNITS, DemoFleet
from collective_services.tools.demo.meters import publish_meters

TIMES_PER_BATCH = 500


async def simulate(
    settings: Settings, history_hours: float, seed: int, meter_days: float = 0
) -> None:
    """The history at full speed, then live readings until cancelled."""
    bus = Bus(settings)
    await bus.connect("simulate")
    meters = [publish_meters(bus, meter_days, seed)] if meter_days else []
    await asyncio.gather(_publish_fleet(bus, history_hours, seed), *meters)


async def _publish_fleet(bus: Bus, history_hours: float, seed: int) -> None:
    now = time.time() // CADENCE_SECONDS * CADENCE_SECONDS
    fleet, due = DemoFleet(now, seed), now - 3600 * history_hours
    while True:
        times = np.arange(due, time.time(), CADENCE_SECONDS, dtype=np.float64)[:TIMES_PER_BATCH]
        if len(times):
            await _publish(bus, fleet, times)
            due = times[-1] + CADENCE_SECONDS
        await asyncio.sleep(max(0, due - time.time()))


async def _publish(bus: Bus, fleet: DemoFleet, times: Floats) -> None:
    """One batch per site, in time order."""
    readings = {
        series: values.round(3).tolist() for series, values in fleet.readings(times).items()
    }
    batches: dict[str, list[dict[str, object]]] = {}
    for step, ts in enumerate(times.tolist()):
        for (room, event_type), values in readings.items():
            site, _, below = room.partition("/")
            reading = {"room": below, "event_type": event_type, "value": values[step], "ts": ts}
            if len(times) < TIMES_PER_BATCH and event_type in UNITS:
                reading["unit"] = UNITS[event_type]
            if not math.isnan(values[step]):
                batches.setdefault(site, []).append(reading)
    for site, batch in batches.items():
        await bus.append(f"{bus.subjects.readings}.{site}", orjson.dumps(batch))
