"""The queues of what must be delivered: alerts for receivers, and commands for the comparator.

A notification is part of the saved state until the log says that it was delivered, so retries
survive a restart. Delivery is at least once, and in order within each queue.
"""

from collections import OrderedDict
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

import orjson

COMPARATOR = "comparator"  # The queue of commands. Every other queue is named for a receiver.
# A full queue drops its oldest. Commands are small, and one action can make one for each member.
ALERTS_MAX, COMMANDS_MAX = 5_000, 200_000


class Notification(NamedTuple):
    notification_id: str
    body: dict[str, Any]


class Outbox:
    def __init__(self, receivers: Iterable[str], state: bytes | None) -> None:
        stored = orjson.loads(state or b"{}")
        self.dropped: int = stored.get("dropped", 0)
        self._queues: dict[str, OrderedDict[str, dict[str, Any]]] = {
            name: OrderedDict(stored.get(name, ())) for name in (*receivers, COMPARATOR)
        }

    def post(self, name: str, key: str, body: dict[str, Any]) -> None:
        queue = self._queues[name]
        queue[f"{name}-{key}"] = body
        if len(queue) > (COMMANDS_MAX if name == COMPARATOR else ALERTS_MAX):
            queue.popitem(last=False)
            self.dropped += 1

    def waiting(self, name: str, limit: int) -> list[Notification]:
        """The oldest notifications of a queue."""
        return [Notification(*each) for each in islice(self._queues[name].items(), limit)]

    def sizes(self) -> dict[str, int]:
        return {name: len(queue) for name, queue in self._queues.items()}

    def delivered(self, notification_ids: list[str]) -> None:
        for queue in self._queues.values():
            for notification_id in notification_ids:
                queue.pop(notification_id, None)

    def save(self) -> bytes:
        queues = {name: list(queue.items()) for name, queue in self._queues.items()}
        return orjson.dumps({"dropped": self.dropped, **queues})
