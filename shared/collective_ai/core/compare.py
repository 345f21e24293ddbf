"""How far apart a prediction and an observation are, and how much that matters.

The library and the comparator service both judge explicit predictions with these functions.
"""

import math
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from numbers import Real
from typing import Any

DEFAULT_TOLERANCE = 0.1
DEFAULT_HORIZON_SECONDS = 60.0
SCALE_MIN = 1e-8  # Keeps zero against zero from dividing by zero.
_PLAIN_NUMBERS = (float, int)


class GapSeverity(Enum):
    """How wrong a prediction was, mildest first."""

    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"


_SEVERITY_ABOVE = (
    (0.95, GapSeverity.CRITICAL),
    (0.8, GapSeverity.HIGH),
    (0.5, GapSeverity.MEDIUM),
    (-math.inf, GapSeverity.LOW),
)


def severity_of(delta: float) -> GapSeverity:
    """Medium above 0.5, high above 0.8, critical above 0.95, and otherwise low."""
    for floor, severity in _SEVERITY_ABOVE:
        if delta > floor:
            return severity
    raise ValueError(f"delta must be a number, not {delta!r}")


def is_within(predicted: Any, actual: Any, tolerance: float) -> bool:
    """Whether numbers, or each pair in two lists, differ by at most this much."""
    predicted, actual = plain(predicted), plain(actual)
    if isinstance(predicted, (list, tuple)) and isinstance(actual, (list, tuple)):
        pairs = zip(predicted, actual, strict=False)
        return len(predicted) == len(actual) and all(is_within(*each, tolerance) for each in pairs)
    if is_number(predicted) and is_number(actual):
        return bool(abs(predicted - actual) <= tolerance)
    return bool(predicted == actual)


def delta_between(predicted: Any, actual: Any) -> float:
    """The distance between two values, from 0 (equal) to 2 (equal and opposite numbers).

    Numbers differ relative to the larger, and lists by the mean over their elements. Any other
    pair, lists of two lengths, and a number that is not finite, are either equal or 1 apart.
    """
    if type(predicted) in _PLAIN_NUMBERS and type(actual) in _PLAIN_NUMBERS:
        return _relative_difference(predicted, actual)
    predicted, actual = plain(predicted), plain(actual)
    if is_number(predicted) and is_number(actual):
        return _relative_difference(predicted, actual)
    if isinstance(predicted, (list, tuple)) and isinstance(actual, (list, tuple)):
        if len(predicted) != len(actual):
            return 1.0
        return sum(map(delta_between, predicted, actual)) / max(len(predicted), 1)
    return 0.0 if predicted == actual else 1.0


def _relative_difference(predicted: Any, actual: Any) -> float:
    first, second = abs(predicted), abs(actual)
    larger = first if first > second else second  # `max` would double the cost.
    try:
        delta: float = abs(predicted - actual) / (larger if larger > SCALE_MIN else SCALE_MIN)
    except OverflowError:
        delta = math.inf
    return delta if delta < math.inf else _extreme_difference(predicted, actual)


def _extreme_difference(predicted: Any, actual: Any) -> float:
    """The same formula for numbers whose difference no float can hold."""
    try:
        first, second = Fraction(predicted), Fraction(actual)
    except (OverflowError, ValueError):  # Infinity or NaN.
        return 0.0 if predicted == actual else 1.0
    return float(abs(first - second) / max(abs(first), abs(second)))


def plain(value: Any) -> Any:
    """NumPy's arrays and scalars, decimals and fractions, as the built-in values they stand for."""
    if isinstance(value, (Decimal, Fraction)):
        return float(value)
    return value.tolist() if hasattr(value, "tolist") else value


def is_number(value: object) -> bool:
    return type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))
