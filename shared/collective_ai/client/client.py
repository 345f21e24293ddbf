"""`connect`, and the client's calls for readings, forecasts, gaps and incidents."""

import asyncio
from collections.abc import AsyncGenerator, Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

import orjson
from nats.errors import Error as NatsError

from collective_ai.client.connection import subject_to_write
from collective_ai.client.following import Message
from collective_ai.client.payloads import (
    Reading,
    Room,
    Time,
    batches,
    room_path,
    sendable,
)
from collective_ai.client.predictions import PredictionCalls
from collective_ai.core.arguments import require_number, require_text
from collective_ai.core.compare import DEFAULT_HORIZON_SECONDS
from collective_ai.runtime.names import series_name
from collective_ai.runtime.nats import rpc
from collective_ai.runtime.protocol.forecast_requests import require_points
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.deployment import bearer
from collective_ai.runtime.times import iso


def connect(
    url: str | None = None,
    *,
    prefix: str | None = None,
    settings: Settings | None = None,
    timeout_seconds: float = 10.0,
    **nats_options: Any,
) -> "Client":
    """A client, to be awaited or used in `async with`.

    Without `settings`, whatever is not given comes from `COLLECTIVE_*` variables, as it does for
    the services. `nats_options` go to nats-py's `connect`.
    """
    settings = settings or Settings.load(nats__url=url, prefix=prefix)
    return Client(settings, timeout_seconds, nats_options)


class Client(PredictionCalls):
    """A call that sends returns once JetStream has stored what it sent.

    A bad argument raises `ValueError`, and a system that is out of reach `ConnectionError`.
    """

    async def observe(
        self,
        room: Room,
        event_type: str,
        actual_value: Any,
        timestamp: Time | None = None,
        *,
        unit: str | None = None,
    ) -> None:
        """Send one reading. Any gap that it causes comes from `gaps`."""
        if actual_value is None:
            raise ValueError("actual_value cannot be None")
        reading = {"value": sendable(actual_value), "unit": unit}
        await self._send(self._subjects.readings, room, event_type, reading, timestamp)

    async def observe_many(
        self, room: Room, readings: Iterable[Reading], *, backfill: bool = False
    ) -> None:
        """Send any number of readings, in order and in batches.

        Each is `(event_type, value)`, `(event_type, value, timestamp)`, or a dict of `event_type`,
        `value` and, if wanted, `ts`, `unit`, `quality` and a `room` below this one. With
        `backfill` they are history: judged as any others, but what is old in them alerts nobody.
        """
        path, root = room_path(room), self._subjects.readings
        for token, payload in batches(readings, path.rpartition("/")[2], self.writer.bytes_max):
            await self.writer.store(subject_to_write(root, path, token), payload, backfill)

    async def forecast(
        self,
        room: Room,
        event_type: str,
        horizon_seconds: float = DEFAULT_HORIZON_SECONDS,
        *,
        points: int | None = None,
    ) -> dict[str, Any] | None:
        """What is expected that long after the series' newest reading; None if it has no number.

        With `points`, that key holds so many forecasts, at even steps up to then.
        """
        require_text("event_type", event_type)
        request = {
            "name": series_name(room_path(room), event_type),
            "horizon_seconds": require_number("horizon_seconds", horizon_seconds, 0.0),
            "points": require_points(points),
        }
        try:
            calls = [
                rpc.call(self._bus, "predictor", partition, "forecast", request)
                for partition in range(await self._partitions())
            ]
            return next(filter(None, await asyncio.gather(*calls)), None)
        except (NatsError, rpc.Unavailable) as error:
            raise ConnectionError(str(error)) from error

    def gaps(
        self, room: Room = "", *, after: str | None = None, since: float | None = None
    ) -> AsyncGenerator[Message, None]:
        """The gaps of a subtree: those that are stored, and then each new one.

        `after` is the cursor of the last one handled. Without it, `since` (epoch seconds) skips
        those that were published before it.
        """
        return self._follow("GAPS", self._subjects.gaps, room, after, since)

    def incidents(
        self, room: Room = "", *, after: str | None = None, since: float | None = None
    ) -> AsyncGenerator[Message, None]:
        """Every change to the incidents of a subtree. The arguments are those of `gaps`."""
        return self._follow("INCIDENTS", self._subjects.incidents, room, after, since)

    async def add_note(
        self, incident_id: str, text: str, *, by: str | None = None
    ) -> dict[str, Any]:
        """Add a note to an incident, shown as an agent's. An unknown one is a `LookupError`."""
        note: dict[str, Any] = await self._call_focus(
            "note", incident_id=incident_id, text=text, by=by
        )
        return note

    async def post_in_lounge(
        self, text: str, *, incident_id: str | None = None, by: str | None = None
    ) -> dict[str, Any]:
        """Post in the lounge, as an agent."""
        post: dict[str, Any] = await self._call_focus(
            "post", incident_id=incident_id, text=text, by=by
        )
        return post

    async def export(
        self,
        path: str | Path,
        room: Room = "",
        what: str | Iterable[str] = "readings",
        *,
        since: Time | None = None,
        until: Time | None = None,
        url: str | None = None,
        **options: Any,
    ) -> list[str]:
        """Write a `.csv`, `.parquet` or `.xlsx`, and return the notes on what it may lack.

        It comes from the HTTP API at `url`. `options` are further parameters of `GET /export`.
        """
        from collective_ai.client.download import download_export, format_of  # httpx loads slowly

        http, query = self._bus.settings.http, {"format": format_of(Path(path)), **options}
        query["room"] = room_path(room) if room else ""
        query["what"] = what if isinstance(what, str) else list(what)
        for name, time in (("since", since), ("until", until)):
            if time is not None:
                query[name] = iso(time.timestamp() if isinstance(time, datetime) else time)
        url = (url or f"http://127.0.0.1:{http.port}").rstrip("/")
        return await download_export(url, bearer(http.secret_token()), query, Path(path))

    async def _partitions(self) -> int:
        """The deployment's own number, which the client's settings need not know."""
        subjects = self._subjects
        layout = await self._bus.get(subjects.stream("LEASES"), subjects.layout)
        if layout is None:
            raise ConnectionError("Collective has not started on this server")
        return int(orjson.loads(layout.data)["shape"]["partitions"])
