"""A connection to a running system."""

import asyncio
from collections.abc import AsyncGenerator, Generator, Iterable
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import orjson
from nats.errors import Error as NatsError

from collective_ai.client.following import Message, follow, position_of
from collective_ai.client.payloads import (
    Reading,
    Room,
    Time,
    batches,
    encode,
    encoded_within,
    room_path,
    sendable,
    time_field,
)
from collective_ai.client.predictions import (
    CurvePoint,
    due_seconds,
    new_prediction_id,
    point_fields,
    prediction_fields,
)
from collective_ai.client.writer import Writer
from collective_ai.core.arguments import require_number, require_text
from collective_ai.core.compare import DEFAULT_HORIZON_SECONDS
from collective_ai.runtime.names import fits_subject, series_name, subject_of
from collective_ai.runtime.nats import rpc
from collective_ai.runtime.nats.connection import Bus, connect_options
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


class Client:
    """A call that sends returns once JetStream has stored what it sent.

    A bad argument raises `ValueError`, and a system that is out of reach `ConnectionError`.
    """

    def __init__(
        self, settings: Settings, timeout_seconds: float, nats_options: dict[str, Any]
    ) -> None:
        self._bus = Bus(settings)
        self._subjects = settings.subjects
        self._nats_options = connect_options(settings.nats) | nats_options
        self.writer = Writer(self._bus, require_number("timeout_seconds", timeout_seconds, 0.0))

    async def open(self) -> Self:
        """Fails at once if no server answers. From then on, reconnects for as long as it takes."""
        bus = self._bus
        if bus.client.is_connected:
            return self

        async def on_error(error: Exception) -> None:
            self.writer.server_error = str(error) or type(error).__name__

        async def on_reconnect() -> None:
            bus.reconnects += 1

        async def on_close() -> None:
            bus.closed.set()

        callbacks = {"error_cb": on_error, "reconnected_cb": on_reconnect, "closed_cb": on_close}
        first_try = {"max_reconnect_attempts": 1, "reconnect_time_wait": 0.25, "ping_interval": 5}
        options: dict[str, Any] = first_try | self._nats_options | callbacks
        try:
            await bus.client.connect(**options)
        except (NatsError, OSError) as error:
            cause = self.writer.server_error or error
            raise ConnectionError(
                f"cannot connect to NATS ({cause}): is Collective running, and is the URL right?"
            ) from error
        await bus.refuse_old_server()
        bus.client.options["max_reconnect_attempts"] = -1
        return self

    async def close(self) -> None:
        """Iterators over gaps and incidents end."""
        await self._bus.client.close()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.open().__await__()

    async def __aenter__(self) -> Self:
        return await self.open()

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def predict(
        self,
        room: Room,
        event_type: str,
        predicted_value: Any = None,
        confidence: float | None = None,
        horizon_seconds: float = DEFAULT_HORIZON_SECONDS,
        context: dict[str, Any] | None = None,
        *,
        tolerance: float | None = None,
        abs_tolerance: float | None = None,
        predictor: str | None = None,
        timestamp: Time | None = None,
        prediction_id: str | None = None,
        due: Time | None = None,
        lower: float | None = None,
        upper: float | None = None,
        probability: float | None = None,
        page: bool = True,
    ) -> str:
        """Say what a series will read until the horizon, or at `due`. Returns the prediction's id.

        It replaces the predictor's earlier one for the same time. No reading is a gap too.
        """
        prediction = prediction_fields(
            predicted_value=predicted_value,
            confidence=confidence,
            horizon_seconds=horizon_seconds,
            context=context,
            tolerance=tolerance,
            abs_tolerance=abs_tolerance,
            predictor=predictor,
            prediction_id=(prediction_id := prediction_id or new_prediction_id()),
            due=due,
            lower=lower,
            upper=upper,
            probability=probability,
            page=page,
        )
        await self._send(self._subjects.predictions, room, event_type, prediction, timestamp)
        return prediction_id

    async def predict_curve(
        self,
        room: Room,
        event_type: str,
        points: Iterable[CurvePoint],
        confidence: float,
        *,
        context: dict[str, Any] | None = None,
        tolerance: float | None = None,
        abs_tolerance: float | None = None,
        predictor: str | None = None,
        timestamp: Time | None = None,
        prediction_id: str | None = None,
        page: bool = False,
    ) -> str:
        """A prediction for each `(due, value)` or `(due, value, lower, upper)`, under one id."""
        require_text("event_type", event_type)
        prediction_id = prediction_id or new_prediction_id()
        shared = {
            "confidence": confidence,
            "context": context,
            "tolerance": tolerance,
            "abs_tolerance": abs_tolerance,
            "predictor": predictor,
            "prediction_id": prediction_id,
            "page": page,
        }
        made = time_field(timestamp)
        items = [prediction_fields(**shared, **point_fields(point)) | made for point in points]
        subject = _subject_to_write(self._subjects.predictions, room_path(room), event_type)
        for payload in encoded_within(items, self.writer.bytes_max):
            await self.writer.store(subject, payload)
        return prediction_id

    async def withdraw(
        self,
        room: Room,
        event_type: str,
        prediction_id: str | None = None,
        *,
        predictor: str | None = None,
        due: Time | None = None,
    ) -> None:
        """Take back a predictor's open predictions of a series: all, or those of an id or time."""
        withdrawal = prediction_fields(
            withdraw=True, prediction_id=prediction_id, predictor=predictor, due=due
        )
        await self._send(self._subjects.predictions, room, event_type, withdrawal, None)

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
            await self.writer.store(_subject_to_write(root, path, token), payload, backfill)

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

    def outcomes(
        self, room: Room = "", *, after: str | None = None, since: float | None = None
    ) -> AsyncGenerator[Message, None]:
        """How each prediction in a subtree turned out. The arguments are those of `gaps`."""
        return self._follow("OUTCOMES", self._subjects.outcomes, room, after, since)

    async def predictors(self, room: Room = "") -> list[dict[str, Any]]:
        """Each predictor's track record in a subtree, the most trusted first."""
        records: list[dict[str, Any]] = await self._call_focus("predictors", room)
        return records

    async def track_record(self, predictor: str, room: Room = "") -> dict[str, Any] | None:
        """One predictor's record in full, with its bias and worst gaps; None if it has none."""
        require_text("predictor", predictor)
        record: dict[str, Any] | None = await self._call_focus(
            "track_record", room, predictor=predictor
        )
        return record

    async def consensus(
        self, room: Room, event_type: str, due: Time | None = None
    ) -> dict[str, Any] | None:
        """A series' open predictions for one time, weighted by trust; None if there are none."""
        require_text("event_type", event_type)
        consensus: dict[str, Any] | None = await self._call_focus(
            "consensus", room_path(room), event_type=event_type, due=due_seconds(due)
        )
        return consensus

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

    async def _call_focus(self, topic: str, room: Room | None = None, **request: Any) -> Any:
        if room is not None:
            request["room"] = room_path(room) if room else ""
        try:
            return await rpc.call(self._bus, "focus", 0, topic, request)
        except rpc.Unavailable as error:
            raise ConnectionError(str(error)) from error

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

    def _follow(
        self, stream: str, root: str, room: Room, after: str | None, since: float | None
    ) -> AsyncGenerator[Message, None]:
        subtree = self._subjects.of(root, room_path(room)) if room else root
        position = position_of(after, since)
        return follow(self._bus, self._subjects.stream(stream), f"{subtree}.>", position)

    async def _send(
        self, root: str, room: Room, event_type: str, fields: dict[str, Any], timestamp: Time | None
    ) -> None:
        require_text("event_type", event_type)
        given = {key: value for key, value in fields.items() if value is not None}
        subject = _subject_to_write(root, room_path(room), event_type)
        await self.writer.store(subject, encode(given | time_field(timestamp)))

    async def _partitions(self) -> int:
        """The deployment's own number, which the client's settings need not know."""
        subjects = self._subjects
        layout = await self._bus.get(subjects.stream("LEASES"), subjects.layout)
        if layout is None:
            raise ConnectionError("Collective has not started on this server")
        return int(orjson.loads(layout.data)["shape"]["partitions"])


def _subject_to_write(root: str, room: str, last: str) -> str:
    """Never a shortened one, which would name another series."""
    if not fits_subject(room, last):
        raise ValueError("the room and event type are too long for a subject")
    return f"{root}.{subject_of(room, last)}"
