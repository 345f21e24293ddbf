"""How another package takes part in a partition of the learner. Peers do."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeAlias

from collective_ai.runtime.frames.frame import Frame
from collective_services.learner.core import Learner
from collective_services.learner.jobs import Job


class LearnerHook(Protocol):
    # Further rpc topics: each turns a request into the job that returns its JSON reply.
    topics: Mapping[str, Callable[[Any], Job[Any]]]

    def on_command(self, command: Frame) -> None:
        """Called for each COMMAND row, at its place in the log."""


# Takes a partition's core and its number.
LearnerHookFactory: TypeAlias = Callable[[Learner, int], LearnerHook]
