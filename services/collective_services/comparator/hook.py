"""How another package takes part in a partition of the comparator. Peers do, for handoffs."""

from collections.abc import Callable
from typing import Protocol, TypeAlias

from collective_ai.runtime.arrays import State
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.protocol.events import Event
from collective_services.comparator.core import Comparator


class ComparatorHook(Protocol):
    def step(self, frame: Frame) -> list[Event]:
        """Called in place of the core's `step`; it passes on the rows that the core should see."""

    def save(self) -> State:
        """The hook's own state, which is stored beside the core's."""


# Takes a partition's core, its number and its saved state.
ComparatorHookFactory: TypeAlias = Callable[[Comparator, int, State | None], ComparatorHook]
