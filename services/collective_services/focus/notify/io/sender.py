"""What the notifier needs of a way to reach one receiver."""

from abc import ABC, abstractmethod

from collective_services.focus.notify.outbox import Notification

# The receiver rejects the content itself, so a retry cannot help. Any other status is retried.
PERMANENT_STATUSES = frozenset({400, 413, 415, 422})


class DeliveryFailed(Exception):
    """The message is shown to people, so it holds no part of a URL or of the receiver's reply."""

    def __init__(self, message: str, *, is_final: bool = False) -> None:
        super().__init__(message)
        self.is_final = is_final

    @classmethod
    def of_status(cls, status: int) -> "DeliveryFailed":
        return cls(f"status {status}", is_final=status in PERMANENT_STATUSES)


class Sender(ABC):
    name: str  # in the outbox, in metrics and in `status`
    needs_repeats = False  # the receiver forgets its alerts when it restarts
    firing_seconds_min = 0.0  # it tells nobody of an alert that is resolved sooner than this

    @abstractmethod
    def batches(self, waiting: list[Notification]) -> list[list[Notification]]:
        """What to send next of the oldest notifications. The batches are sent at the same time."""

    @abstractmethod
    async def send(self, batch: list[Notification]) -> None:
        """Raises `DeliveryFailed`."""

    @abstractmethod
    async def close(self) -> None: ...
