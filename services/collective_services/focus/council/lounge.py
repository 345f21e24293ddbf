"""The shared feed of what the council and agents have said."""

from collections import deque
from typing import Literal, TypeAlias

import orjson
from typing_extensions import TypedDict  # the one that pydantic reads on Python 3.11

POSTS_MAX = 200

Source: TypeAlias = Literal["persona-fallback", "model-unverified", "agent"]


class Post(TypedDict):
    time: str
    persona: str  # or an agent's name
    text: str
    source: Source
    incident_id: str | None
    question: str
    round: int


class Lounge:
    def __init__(self, state: bytes | None) -> None:
        self.posts: deque[Post] = deque(orjson.loads(state or b"[]"), POSTS_MAX)

    def add(self, posts: list[Post]) -> None:
        """An entry of the log may come twice."""
        self.posts.extend([post for post in posts if post not in self.posts])

    def save(self) -> bytes:
        return orjson.dumps(list(self.posts))
