"""Five agents of known skill, who answer the same questions."""

from statistics import NormalDist

import numpy as np

#: The noise in what each agent sees, the best first; and the noise that it believes there is.
NOISE = {"ada": 0.3, "bo": 0.7, "cy": 1.3, "di": 2.2, "rash": 3.5}
BELIEVED_NOISE = NOISE | {"rash": 0.7}
SPREAD = 3.0  # of the values themselves


def questions(seed, count=200):
    """For each, the value and every agent's belief about it."""
    rng = np.random.default_rng(seed)
    for value in rng.normal(0, SPREAD, count).tolist():
        yield value, {name: _belief(name, value + rng.normal(0, NOISE[name])) for name in NOISE}


def interval(belief, confidence=0.8):
    tail = (1 - confidence) / 2
    bounds = {"lower": belief.inv_cdf(tail), "upper": belief.inv_cdf(1 - tail)}
    return bounds | {"confidence": confidence}


def chance_of_positive(belief):
    return {"probability": 1 - belief.cdf(0), "lower": 0.0, "confidence": None}


def _belief(name, seen):
    weight = SPREAD**2 / (SPREAD**2 + BELIEVED_NOISE[name] ** 2)
    return NormalDist(weight * seen, BELIEVED_NOISE[name] * weight**0.5)
