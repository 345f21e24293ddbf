"""Checks that turn a bad argument into a `ValueError` that names it."""

import sys
from numbers import Real

LARGEST = sys.float_info.max


def require_text(name: str, value: object) -> None:
    """Refuse anything but a string with something in it."""
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"{name} must be a non-empty string, not {value!r}")


def require_number(name: str, value: object, low: float = -LARGEST, high: float = LARGEST) -> float:
    """Return `value` as a float in [low, high]. NaN is in no range."""
    if isinstance(value, bool) or not isinstance(value, (float, int, Real)):
        raise ValueError(f"{name} must be a number, not {value!r}")
    if value < low or not value <= high:
        if low == -LARGEST:
            wanted = "finite"
        else:
            wanted = f"{low:g} or more" if high >= LARGEST else f"between {low:g} and {high:g}"
        raise ValueError(f"{name} must be {wanted}, not {value!r}")
    return float(value)


def require_instance(name: str, value: object, kind: type) -> None:
    """Refuse anything but an instance of `kind`."""
    if not isinstance(value, kind):
        raise ValueError(f"{name} must be a {kind.__name__}, not {value!r}")
