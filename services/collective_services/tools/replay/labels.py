"""Periods in which something is known to have been wrong, and how alerts fare against them."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from collective_ai.runtime.arrays import Floats, Mask
from collective_services.sensor.formats.times import parse_time
from collective_services.tools.replay.files.zones import Zone
from collective_services.tools.replay.recording import RecordingError

_Time = str | float


class _Entry(BaseModel):
    periods: list[tuple[_Time, _Time]]
    since: _Time = Field(0, alias="from")


@dataclass(frozen=True)
class Hits:
    """Counts that add up over recordings."""

    alerts: int = 0
    true_alerts: int = 0
    periods: int = 0
    caught: int = 0

    def __add__(self, other: Self) -> "Hits":
        return Hits(*(mine + getattr(other, name) for name, mine in vars(self).items()))

    def figures(self) -> dict[str, float | None]:
        return vars(self) | {
            "precision": self.true_alerts / self.alerts if self.alerts else None,
            "recall": self.caught / self.periods if self.periods else None,
        }


@dataclass(frozen=True)
class Labels:
    """One recording's periods, ends included. What comes before `since` was not labelled."""

    periods: list[tuple[float, float]] = field(default_factory=list)
    since: float = 0.0

    def cover(self, times: Floats) -> Mask:
        covered = np.zeros(len(times), np.bool_)
        if len(times) and self.periods:
            first, last = times.min(), times.max()
            for start, end in self.periods:
                if start <= last and end >= first:
                    covered |= (times >= start) & (times <= end)
        return covered

    def hits(self, alert_times: Sequence[float]) -> Hits:
        """Alerts at one time count once."""
        times = np.unique(np.array(alert_times, np.float64))
        times = times[times >= self.since]
        periods = [(start, end) for start, end in self.periods if end >= self.since]
        caught = sum(bool(((times >= start) & (times <= end)).any()) for start, end in periods)
        return Hits(len(times), int(self.cover(times).sum()), len(periods), caught)


def read_labels(path: Path, zone: Zone) -> dict[str, Labels]:
    """Labels by recording, from `{"pump": {"periods": [[start, end], ...], "from": time}}`."""
    timezone = dt.timezone(dt.timedelta(seconds=zone)) if isinstance(zone, int) else zone
    try:
        entries = TypeAdapter(dict[str, _Entry]).validate_json(path.read_text("utf-8-sig"))
        return {name: _labels(entry, timezone) for name, entry in entries.items()}
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (OSError, ValueError) as error:
        cause = str(error)
    shape = '{"<file stem>": {"periods": [["<start>", "<end>"]]}}'
    raise RecordingError(f"cannot read the labels in {path} ({cause}). They look like {shape}")


def _labels(entry: _Entry, timezone: str | dt.tzinfo) -> Labels:
    periods = [(parse_time(a, timezone), parse_time(b, timezone)) for a, b in entry.periods]
    if any(start > end for start, end in periods):
        raise ValueError("a period ends before it starts")
    return Labels(periods, parse_time(entry.since, timezone))
