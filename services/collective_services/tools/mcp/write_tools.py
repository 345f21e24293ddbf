"""Tools that change the system. Each docstring is what the agent is told."""

import asyncio
import datetime as dt
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Annotated, Any, Literal

from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from collective_ai.client.client import Client, connect
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.users import ADMIN, Role, User
from collective_services.tools.mcp.api import AsyncApi, EventType, IncidentId, Room

STORE_SECONDS = 20.0  # The client would wait for ever for space in a full stream.
WAIT_SECONDS_MAX = 15.0  # Within that limit, which is on any use of the client.

Value = bool | float | str
PredictorName = Annotated[
    str | None, Field(description="For your track record: your user's name, or that and `/model`.")
]
AgentName = Annotated[str | None, Field(description="Your own name, to sign it with.")]


class WriteTools:
    def __init__(self, api: AsyncApi, settings: Settings, actor: str) -> None:
        self._api, self._settings, self._actor = api, settings, actor

    async def register_prediction(
        self,
        room: Room,
        event_type: EventType,
        predicted_value: Value | None = None,
        confidence: float | None = None,
        horizon_seconds: float = 60,
        tolerance: float | None = None,
        abs_tolerance: float | None = None,
        due: dt.datetime | None = None,
        lower: float | None = None,
        upper: float | None = None,
        probability: float | None = None,
        page: bool = True,
        predictor: PredictorName = None,
        prediction_id: str | None = None,
        context: dict[str, Any] | None = None,
    ) -> dict[str, Any]:
        """Say what a series will read until the horizon, or at the time `due`.

        Give a value or an interval (lower, upper) with a confidence from 0 to 1; or the probability
        of that value or interval, or of the reading being true. It replaces your earlier prediction
        for the same time. A reading outside the tolerance (relative, or in the value's unit) or the
        interval is a gap, and so is no reading at all. That pages a person, unless `page` is false
        or the confidence is under 0.5.
        """
        async with self._client(room) as (client, user):
            predictor = self._signature(user, predictor)
            prediction_id = await client.predict(
                room,
                event_type,
                predicted_value,
                confidence,
                horizon_seconds,
                context,
                tolerance=tolerance,
                abs_tolerance=abs_tolerance,
                predictor=predictor,
                prediction_id=prediction_id,
                due=due,
                lower=lower,
                upper=upper,
                probability=probability,
                page=page,
            )
        return {"prediction_id": prediction_id, "predictor": predictor}

    async def withdraw_prediction(
        self,
        room: Room,
        event_type: EventType,
        prediction_id: str | None = None,
        predictor: PredictorName = None,
    ) -> str:
        """Take back an open prediction of yours or, without an id, all of yours on the series."""
        async with self._client(room) as (client, user):
            predictor = self._signature(user, predictor)
            await client.withdraw(room, event_type, prediction_id, predictor=predictor)
        return "The withdrawal is stored."

    async def await_outcome(
        self,
        room: Room,
        event_type: EventType,
        prediction_id: str,
        wait_seconds: Annotated[float, Field(ge=1, le=WAIT_SECONDS_MAX)] = 10,
        lookback_seconds: Annotated[float, Field(ge=0)] = 3600,
        predictor: Annotated[str | None, Field(description="If others use the same id.")] = None,
    ) -> dict[str, Any]:
        """Give a prediction's first outcome within the lookback, or wait for it to come.

        The outcome is null if it has not come in time: ask again.
        """
        since = max(0.0, time.time() - lookback_seconds)
        wanted = {"room": room, "event_type": event_type, "prediction_id": prediction_id}
        wanted |= {"predictor": predictor} if predictor else {}
        async with self._client(room, "read") as (client, _):
            with suppress(TimeoutError):
                outcomes = client.outcomes(room, since=since)
                async with asyncio.timeout(wait_seconds), aclosing(outcomes):
                    async for outcome in outcomes:
                        if wanted.items() <= outcome.items():
                            return dict(outcome)
        return wanted | {"outcome": None}

    async def report_reading(
        self, room: Room, event_type: EventType, value: Value, unit: str | None = None
    ) -> str:
        """Report a series' present value. A new room or event type makes a new series."""
        async with self._client(room, "ingest") as (client, _):
            await client.observe(room, event_type, value, unit=unit)
        return "The reading is stored. Any gap that it causes shows in list_gaps in a moment."

    async def give_feedback(
        self,
        incident_id: IncidentId,
        action: Literal["acknowledge", "expect", "accept", "dismiss"],
        comment: str | None = None,
    ) -> dict[str, Any]:
        """Act on an incident. A person can undo this.

        acknowledge: someone is on it. expect: close it, and do not page for a repeat.
        accept: close it, and take the new level as normal. dismiss: close it, and learn nothing.
        """
        return await self._api.post(
            f"/incidents/{incident_id}/{action}", by=self._actor, comment=comment
        )

    async def give_verdict(
        self,
        incident_id: IncidentId,
        verdict: Literal["real", "noise"],
        comment: str | None = None,
    ) -> dict[str, Any]:
        """Judge an incident, paged or not, open or closed. A person can undo this.

        real: its series will page sooner. noise: they will page later. The incident stays as it is.
        """
        path = f"/incidents/{incident_id}/verdict"
        return await self._api.post(path, verdict=verdict, by=self._actor, comment=comment)

    async def add_note(
        self, incident_id: IncidentId, text: str, name: AgentName = None
    ) -> dict[str, Any]:
        """Add a note of up to 1,000 characters to an incident. It is shown as an agent's."""
        path = f"/incidents/{incident_id}/notes"
        return await self._api.post(path, text=text, by=name or self._actor)

    async def post_in_lounge(
        self, text: str, incident_id: IncidentId | None = None, name: AgentName = None
    ) -> dict[str, Any]:
        """Post up to 1,000 characters in the lounge, which people and other agents read."""
        return await self._api.post(
            "/lounge", text=text, incident_id=incident_id, by=name or self._actor
        )

    def _signature(self, user: User, predictor: str | None) -> str:
        if predictor and not user.may_sign(predictor):
            raise ToolError(f"{user.name} can predict only as {user.name} or {user.name}/MODEL.")
        return predictor or (self._actor if user.name == ADMIN.name else user.name)

    @asynccontextmanager
    async def _client(
        self, room: str, role: Role = "operate"
    ) -> AsyncIterator[tuple[Client, User]]:
        """A client, and the caller. NATS knows no tokens, so rights are checked here."""
        user = User(**await self._api.get("/me"))
        if not user.has(role) or not user.sees(room):
            raise ToolError(f"This needs the role {role} in {room}, which {user.name} lacks.")
        try:
            async with asyncio.timeout(STORE_SECONDS), connect(settings=self._settings) as client:
                yield client, user
        except (ValueError, ConnectionError) as error:
            raise ToolError(str(error)) from None
        except TimeoutError:
            raise ToolError(f"Collective did not store it within {STORE_SECONDS:g} s.") from None
