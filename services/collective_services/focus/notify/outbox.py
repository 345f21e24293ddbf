"""The queues of what must be delivered: alerts for receivers, and commands for the comparator.

A notification is part of the saved state until the log says that it was delivered, so retries
survive a restart. Delivery is at least once, and in order within each queue.
"""

from collections import OrderedDict
from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import orjson

COMPARATOR = "comparator"  # The queue of commands. Every other queue is named for a receiver.
# A full queue drops its oldest. Commands are small, and one action can make one for each member.
ALERTS_MAX, COMMANDS_MAX = 5_000, 200_000
_DROPPED = "(dropped)"  # Stored beside the queues, under a name that no receiver can have.

Body: TypeAlias = dict[str, Any]


class Notification(NamedTuple):
    notification_id: str
    body: Body


class Outbox:
    def __init__(self, receivers: Iterable[str], state: bytes | None) -> None:
        stored = orjson.loads(state or b"{}")
        self.dropped: int = stored.pop(_DROPPED, 0)
        self._listed = (*receivers, COMPARATOR)
        self._queues: dict[str, OrderedDict[str, Body]] = {
            name: OrderedDict(stored.get(name, ())) for name in (*self._listed, *stored)
        }

    def post(self, name: str, key: str, body: Body) -> Body | None:
        """Returns what was dropped to make room."""
        queue = self._queues[name]
        queue[f"{name}-{key}"] = body
        if len(queue) <= (COMMANDS_MAX if name == COMPARATOR else ALERTS_MAX):
            return None
        self.dropped += 1
        return queue.popitem(last=False)[1]

    def queue(self, name: str) -> Mapping[str, Body]:
        """By notification id, oldest first."""
        return self._queues[name]

    def waiting(self, name: str, limit: int) -> list[Notification]:
        """The oldest notifications of a queue."""
        return [Notification(*each) for each in islice(self._queues[name].items(), limit)]

    def sizes(self) -> dict[str, int]:
        return {name: len(queue) for name, queue in self._queues.items()}

    def find(self, notification_ids: list[str]) -> list[tuple[str, Body]]:
        """Those that are still waiting, each with the name of its queue."""
        queues = self._queues.items()
        return [(name, q[key]) for name, q in queues for key in notification_ids if key in q]

    def remove(self, notification_ids: list[str]) -> list[tuple[str, Body]]:
        found = self.find(notification_ids)
        for queue in self._queues.values():
            for notification_id in notification_ids:
                queue.pop(notification_id, None)
        return found

    def remove_all_but(self, receivers: Collection[str]) -> list[tuple[str, Body]]:
        """Take out the alerts for receivers that are no longer configured."""
        gone = [name for name in self._queues if name not in (*receivers, COMPARATOR)]
        removed = self.remove([key for name in gone for key in self._queues[name]])
        self._queues = {name: self._queues[name] for name in self._listed}
        return removed

    def save(self) -> bytes:
        queues = {name: list(queue.items()) for name, queue in self._queues.items()}
        return orjson.dumps({_DROPPED: self.dropped, **queues})
