"""Where a room is, and what sort of room it is."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from collective_ai.core.arguments import require_text


class RoomKind(Enum):
    """A label for what a room does. It changes no behaviour."""

    SENSOR = "sensor"
    MODEL = "model"
    PREDICTOR = "predictor"
    COMPARATOR = "comparator"
    GLUE = "glue"
    LEVEL = "level"
    BRIDGE = "bridge"
    TRAINING = "training"
    INFERENCE = "inference"


@dataclass(frozen=True, slots=True, repr=False)
class RoomAddress:
    """An instance and a path within it, written `plant1/line3/pump`."""

    instance: str
    path: list[str]

    def __post_init__(self) -> None:
        if not isinstance(self.path, (list, tuple)) or not self.path:
            raise ValueError(f"path must be a non-empty list of names, not {self.path!r}")
        _require_segment("instance", self.instance)
        for name in self.path:
            _require_segment("a name in a path", name)
        object.__setattr__(self, "path", list(self.path))

    @classmethod
    def parse(cls, address: str) -> RoomAddress:
        """Read `instance/name[/name...]`."""
        require_text("address", address)
        instance, *path = address.split("/")
        if not path:
            raise ValueError(f"address needs an instance and at least one more part: {address!r}")
        return cls(instance, path)

    @property
    def room_id(self) -> str:
        """The path alone."""
        return "/".join(self.path)

    @property
    def full_address(self) -> str:
        """The instance, then the path."""
        return f"{self.instance}/{self.room_id}"

    def child(self, name: str) -> RoomAddress:
        """The address one level down."""
        return RoomAddress(self.instance, [*self.path, name])

    def parent(self) -> RoomAddress | None:
        """The address one level up, or None for a path of one."""
        return RoomAddress(self.instance, self.path[:-1]) if len(self.path) > 1 else None

    def __hash__(self) -> int:
        return hash(self.full_address)

    def __str__(self) -> str:
        return self.full_address

    def __repr__(self) -> str:
        return f"RoomAddress({self.full_address!r})"


def _require_segment(what: str, segment: str) -> None:
    require_text(what, segment)
    if "/" in segment:
        raise ValueError(f"{what} cannot contain '/': {segment!r}")
