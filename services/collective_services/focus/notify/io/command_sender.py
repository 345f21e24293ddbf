"""Sends focus' commands to the comparator."""

from nats.errors import Error as NatsError

from collective_ai.runtime.shards.runtime import Runtime
from collective_services.focus.notify.io.sender import DeliveryFailed, Sender
from collective_services.focus.notify.outbox import COMPARATOR, Notification


class CommandSender(Sender):
    name = COMPARATOR

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def batches(self, waiting: list[Notification]) -> list[list[Notification]]:
        return [waiting]

    async def send(self, batch: list[Notification]) -> None:
        try:
            for _, body in batch:
                await self._runtime.send_command(body["room"], body["event_type"], body["command"])
        except NatsError as error:
            raise DeliveryFailed(str(error)) from None

    async def close(self) -> None:
        """The connection is the runtime's."""
