"""`[[users]]`: who may use the HTTP ports, for what, and in which rooms."""

import hashlib
from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator, Field

from collective_ai.runtime.names import in_subtree
from collective_ai.runtime.settings.deployment import Section

Role: TypeAlias = Literal["read", "operate", "ingest", "admin"]
_INCLUDES: dict[Role, set[Role]] = {
    "read": {"read"},
    "operate": {"read", "operate"},
    "ingest": {"ingest"},
    "admin": {"read", "operate", "ingest", "admin"},
}
ANYONE = "*"  # Stands for whoever the proxy has signed in, and is not listed by name.


def _room_path(room: str) -> str:
    """A misspelt room must not widen into every room, or pass for a pattern."""
    segments = room.strip("/").split("/")
    if room and ("" in segments or {"*", ">"} & set(segments)):
        raise ValueError("give one room, such as plant1/line3: it includes all below it")
    return room.strip("/")


class User(Section):
    name: str = Field(pattern=r"^[^\x00-\x1f\x7f]{1,100}$")
    role: Role
    room: Annotated[str, AfterValidator(_room_path)] = ""
    """With all below it. Empty for every room."""
    token_sha256: str | None = Field(None, pattern=r"^[0-9a-f]{64}$")
    """Without one, the user can sign in only through the proxy."""

    def has(self, role: Role) -> bool:
        return role in _INCLUDES[self.role]

    def sees(self, room: str) -> bool:
        return in_subtree(room, self.room)

    def may_sign(self, predictor: str) -> bool:
        """A track record is its owner's. The single token is shared, so it takes any name."""
        return self.name == ADMIN.name or in_subtree(predictor, self.name)


#: Whoever has `http.token`, or with no token, whoever is on this machine.
ADMIN = User(name="admin", role="admin")


def token_digest(token: bytes) -> str:
    """Tokens are long and random, so a plain hash cannot be searched."""
    return hashlib.sha256(token).hexdigest()


def _distinct(users: list[User]) -> list[User]:
    names, digests = {ADMIN.name}, set()
    for user in users:
        if user.name.casefold() in names:
            raise ValueError(f"the name {user.name!r} is taken: choose another")
        if user.token_sha256 and (user.name == ANYONE or user.token_sha256 in digests):
            raise ValueError(f"the token of {user.name!r} must belong to one named user")
        names.add(user.name.casefold())
        digests.add(user.token_sha256)
    return users


Users = Annotated[list[User], AfterValidator(_distinct)]
