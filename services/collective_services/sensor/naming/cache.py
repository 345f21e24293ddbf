"""Remembers the name of each series, which costs ten times as much to work out as to look up."""

from collections.abc import Callable, Hashable
from typing import TypeVar

NAMES_CACHED = 500_000
#: A full cache starts again after this many misses for each entry, since series come and go.
MISSES_PER_ENTRY = 10

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class NameCache(dict[Key, Value]):
    """Once full, it keeps what it has.

    Series come in turn. So a cache that dropped its oldest would never hit if it were one short.
    """

    def __init__(self, compute: Callable[[Key], Value], size_max: int = NAMES_CACHED) -> None:
        self._compute, self._size_max, self._misses = compute, size_max, 0

    def __missing__(self, key: Key) -> Value:
        value = self._compute(key)
        if len(self) < self._size_max:
            self[key] = value
        elif self._misses < MISSES_PER_ENTRY * self._size_max:
            self._misses += 1
        else:
            self.clear()
            self._misses = 0
        return value


def cached_names(compute: Callable[[Key], Value]) -> Callable[[Key], Value]:
    return NameCache(compute).__getitem__
