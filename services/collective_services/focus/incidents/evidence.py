"""What `paging` has found out about one incident. It is stored with the incident."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from collective_ai.runtime.settings.rooms import Priority

Ground: TypeAlias = Literal["request", "size", "duration", "breadth", "storm", "harm"]
Discount: TypeAlias = Literal[
    "expected",
    "returning",
    "verdicts",
    "lesson",
    "routine",
    "precedent",
    "youth",
    "first_day",
    "explained",
    "brief",
    "few_events",
    "space_left",
]


@dataclass(slots=True)
class PageEvidence:
    """`paging.evidence` explains the terms."""

    strength: float = 0.0  # the greatest of any member
    by_size: float = 0.0  # likewise, without what it gained by lasting
    witnesses: float = 0.0
    best_witness: float = 0.0
    company: float = 0.0  # the most that any member had
    extent: float = 0.0  # likewise
    is_lasting: bool = False
    discount: Discount | None = None  # the main reason why its lead counts for less

    priority: Priority = "normal"  # the highest among its members
    wait_seconds: float = 0.0  # the shortest `page_after_seconds` among them
    off_until: float = 0.0  # when a member was last known to be off

    # The latest decision.
    value: float = 0.0
    threshold: float = 0.0
    ground: Ground | None = None  # what took it to the threshold
    is_waiting: bool = False  # it has a ground, but has not lasted `wait_seconds`
    is_over_budget: bool = False  # it reached the threshold, but doubtful pages have had their due

    @property
    def is_held_back(self) -> bool:
        """Whether it reached the threshold and still got no ground, as a lesson can cause."""
        return self.strength > 0 and self.value >= self.threshold and not self.ground

    @property
    def shortfall(self) -> float:
        """The evidence that it lacks for a page."""
        return 0.0 if self.ground else max(self.threshold - self.value, 0)
