"""A forecaster for smooth cycles under heavy noise: a sine wave and its first overtone.

It has five numbers to fit where the built-in `cycle` has hundreds, so it needs fewer readings.
"""

import numpy as np

from collective_ai.families import Model, Readings

BINS = 360


def harmonic(readings: Readings, period_seconds: float | None) -> Model | None:
    if period_seconds is None:
        return None
    origin = readings.ts[0]
    phases = (readings.ts - origin) / period_seconds
    amplitudes = np.linalg.lstsq(_waves(phases), readings.values)[0]
    middles = (np.arange(BINS) + 0.5) / BINS
    return {
        "template": _waves(middles) @ amplitudes,
        "period_seconds": period_seconds,
        "origin": origin,
    }


def _waves(phases: np.ndarray) -> np.ndarray:
    angles = 2 * np.pi * np.outer(phases, [1, 2])
    return np.column_stack([np.ones(len(phases)), np.sin(angles), np.cos(angles)])
