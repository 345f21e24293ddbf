"""Three pump lines and a web shop, as functions of time, with faults that come and go."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from collective_ai.runtime.arrays import Floats, Mask
from collective_ai.runtime.times import DAY_SECONDS

CADENCE_SECONDS = 2
# Live faults take turns, far enough apart to be told apart on the dashboard.
FAULT_EVERY_SECONDS, FAULT_SECONDS = 120, 80
PAST_FAULT_HOURS_AGO = (5.0, 2.5, 1.0)

Series = tuple[str, str]  # room, event type


class DemoFault(NamedTuple):
    room: str
    factors: dict[str, float]  # by event type; NaN for a series that falls silent


FAULTS = (
    DemoFault("plant1/line2/pump", {"temperature": 1.3, "vibration": 2.2}),
    DemoFault("shop/checkout", {"latency_ms": 3.5, "errors": 9.0}),
    DemoFault("plant1/line1/pump", {"flow": 0.8}),
    DemoFault("shop/database", {"cpu_percent": 1.9, "connections": 1.7}),
    DemoFault(
        "plant1/line3/pump", dict.fromkeys(("speed", "flow", "temperature", "vibration"), np.nan)
    ),
    DemoFault("shop/search", {"requests": 0.35}),
    DemoFault("plant1/line3/pump", {"vibration": 2.6}),
)
UNITS = {"speed": "rpm", "flow": "m³/h", "temperature": "°C", "vibration": "mm/s", "level": "%"}


class DemoFleet:
    def __init__(self, live_from: float, seed: int = 0) -> None:
        self._live_from = live_from
        self._random = np.random.default_rng(seed)

    def readings(self, times: Floats) -> dict[Series, Floats]:
        """Every series at these times. NaN means that no reading is sent."""
        values = dict(self._plant(times)) | dict(self._shop(times))
        for fault, active in self._faults(times):
            for event_type, factor in fault.factors.items():
                values[fault.room, event_type][active] *= factor
        return values

    def _faults(self, times: Floats) -> Iterator[tuple[DemoFault, Mask]]:
        since = times - self._live_from
        turn, elapsed = np.divmod(since, FAULT_EVERY_SECONDS)
        for number, fault in enumerate(FAULTS):
            yield fault, (since >= 0) & (turn % len(FAULTS) == number) & (elapsed < FAULT_SECONDS)
        for fault, hours in zip(FAULTS[5::-2], PAST_FAULT_HOURS_AGO, strict=True):
            yield fault, abs(since + 3600 * hours) < FAULT_SECONDS

    def _plant(self, times: Floats) -> Iterator[tuple[Series, Floats]]:
        for line in (1, 2, 3):
            room = f"plant1/line{line}/pump"
            demand = _wave(times, DAY_SECONDS) + 0.5 * _wave(times + 400 * line, 1800 + 300 * line)
            speed = 1450 + 120 * demand + self._noise(times, 6)
            yield (room, "speed"), speed
            yield (room, "flow"), 0.031 * speed + self._noise(times, 0.15)
            yield (room, "temperature"), 58 + line + 2.5 * demand + self._noise(times, 0.25)
            yield (room, "vibration"), 2.1 + 0.1 * demand + self._noise(times, 0.06)
        filling = abs(times % 7200 - 3600) / 3600
        yield ("plant1/tank", "level"), 30 + 50 * filling + self._noise(times, 0.2)

    def _shop(self, times: Floats) -> Iterator[tuple[Series, Floats]]:
        visitors = 1 + 0.45 * _wave(times - 9 * 3600, DAY_SECONDS)
        for service, requests, latency in (("checkout", 240, 180), ("search", 1300, 45)):
            room = f"shop/{service}"
            yield (room, "requests"), self._random.poisson(requests * visitors).astype(np.float64)
            yield (room, "latency_ms"), latency * visitors**0.3 * np.exp(self._noise(times, 0.05))
            yield (room, "errors"), self._random.poisson(4 * visitors).astype(np.float64)
        yield ("shop/database", "cpu_percent"), 32 * visitors + self._noise(times, 1.2)
        yield ("shop/database", "connections"), np.rint(90 * visitors + self._noise(times, 2.5))

    def _noise(self, times: Floats, deviation: float) -> Floats:
        return self._random.normal(0, deviation, len(times))


def _wave(times: Floats, period_seconds: float) -> Floats:
    return np.sin(2 * np.pi * times / period_seconds)
