"""A labelled file by row number, and how alerts score against it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from collective_ai.runtime.arrays import Floats, Ints
from collective_services.sensor.formats.times import parse_time
from collective_services.tools.replay.labels import Labels

#: An alert this many rows before or after a labelled period still catches it.
EARLY_ROWS, LATE_ROWS = 2, 10
#: As in NAB, the start of a file is probation.
PROBATION_SHARE, PROBATION_ROWS_MAX = 0.15, 750

Period = tuple[int, int]  # its first and last row


@dataclass
class LabelledRows:
    times: Floats
    periods: list[Period]
    faults: list[Period]  # the periods with their margins. Those that then overlap are one.
    first: int  # the first row that is scored

    def scored_rows(self, alert_times: list[float]) -> Ints:
        rows = np.unique(self.times.searchsorted(alert_times))
        return rows[rows >= self.first]

    def fault_at(self, rows: Ints) -> Ints:
        """Each row's place in `faults`, or -1."""
        found = np.full(len(rows), -1)
        for index, (start, end) in enumerate(self.faults):
            found[(start <= rows) & (rows <= end)] = index
        return found

    def count_events(self, rows: Ints) -> dict[str, int]:
        found = self.fault_at(rows).tolist()
        scored = {
            at for at, (start, _) in enumerate(self.faults) if start + EARLY_ROWS >= self.first
        }
        return {"events": len(scored), "caught": len(scored & set(found)), "false": found.count(-1)}


def labelled_rows(file: Path, labels: Labels) -> LabelledRows:
    stamps = [line.partition(",")[0] for line in file.read_text().splitlines()[1:]]
    times = np.maximum.accumulate([parse_time(stamp, "UTC") for stamp in stamps])
    probation = min(int(PROBATION_SHARE * len(times)), PROBATION_ROWS_MAX)
    first = int(times.searchsorted(labels.since)) if labels.since else probation
    periods = [
        (int(times.searchsorted(start)), int(times.searchsorted(end, "right")) - 1)
        for start, end in labels.periods
    ]
    return LabelledRows(times, periods, with_margins(periods), first)


def with_margins(periods: list[Period]) -> list[Period]:
    faults: list[Period] = []
    for start, end in periods:
        overlaps = faults and start - EARLY_ROWS <= faults[-1][1]
        faults.append((faults.pop()[0] if overlaps else start - EARLY_ROWS, end + LATE_ROWS))
    return faults
