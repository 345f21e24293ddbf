"""Giving freed memory back. glibc keeps the holes that growing arrays and checkpoints leave."""

import ctypes

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def release_freed_memory() -> None:
    if _trim:
        _trim(0)
