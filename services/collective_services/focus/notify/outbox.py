"""What must reach someone outside: alerts, and commands for the comparator.

A letter is part of the saved state until the log says that it was delivered, so retries survive a
restart. Delivery is at least once, and in order for each receiver.
"""

from collections import OrderedDict
from itertools import islice
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import orjson

Receiver: TypeAlias = Literal["alertmanager", "webhook", "comparator"]

# A receiver that stays down loses its oldest letters. Commands are small, and come by the incident.
LETTERS_MAX: dict[Receiver, int] = {"alertmanager": 5_000, "webhook": 5_000, "comparator": 200_000}


class Letter(NamedTuple):
    letter_id: str
    body: dict[str, Any]


class Outbox:
    def __init__(self, state: bytes | None) -> None:
        stored = orjson.loads(state or b"{}")
        self.dropped: int = stored.get("dropped", 0)
        self._letters: dict[Receiver, OrderedDict[str, dict[str, Any]]] = {
            receiver: OrderedDict(stored.get(receiver, ())) for receiver in get_args(Receiver)
        }

    def post(self, receiver: Receiver, key: str, body: dict[str, Any]) -> None:
        letters = self._letters[receiver]
        letters[f"{receiver}-{key}"] = body
        if len(letters) > LETTERS_MAX[receiver]:
            letters.popitem(last=False)
            self.dropped += 1

    def waiting(self, receiver: Receiver, limit: int) -> list[Letter]:
        """The oldest letters for a receiver."""
        return [Letter(*each) for each in islice(self._letters[receiver].items(), limit)]

    def sizes(self) -> dict[Receiver, int]:
        return {receiver: len(letters) for receiver, letters in self._letters.items()}

    def delivered(self, letter_ids: list[str]) -> None:
        for letters in self._letters.values():
            for letter_id in letter_ids:
                letters.pop(letter_id, None)

    def save(self) -> bytes:
        letters = {receiver: list(each.items()) for receiver, each in self._letters.items()}
        return orjson.dumps({"dropped": self.dropped, **letters})
