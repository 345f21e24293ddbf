"""Decides which readings depart from their forecasts, and follows each departure to its end.

It has three parts, which `loop` runs in turn for each reading:

1. `features` measures a series against its own past, and gathers `EVIDENCE` on an unusual reading.
2. `scorer` turns the evidence into a score, with fitted `weights`. Above 1 is a gap.
3. `lifecycle` is the table of what then happens. `departure` says which of its triggers a reading
   is, and `recovery` whether a series is back.
"""

from collective_services.comparator.detector.features.statistics import Kind
from collective_services.comparator.detector.findings import FINDING, Stage
from collective_services.comparator.detector.loop import Readings, detect
from collective_services.comparator.detector.state import DETECTOR, accept_level, relearn_errors

__all__ = [
    "DETECTOR",
    "FINDING",
    "Kind",
    "Readings",
    "Stage",
    "accept_level",
    "detect",
    "relearn_errors",
]
