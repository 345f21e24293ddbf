"""Decides which readings depart from their forecasts, and follows each departure to its end."""

from collective_services.comparator.detector.findings import FINDING, TUNING, Kind, Stage, tuning
from collective_services.comparator.detector.loop import DETECTOR, accept_level, detect, relearn

__all__ = [
    "DETECTOR",
    "FINDING",
    "TUNING",
    "Kind",
    "Stage",
    "accept_level",
    "detect",
    "relearn",
    "tuning",
]
