"""Tools that change nothing. Each docstring is what the agent is told."""

import datetime as dt
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import Field

from collective_services.tools.mcp.api import AsyncApi, EventType, IncidentId, Room

Subtree = Annotated[str, Field(description="A room and all below it; empty for everything.")]
Limit = Annotated[int, Field(ge=1, le=200)]
Points = Annotated[int | None, Field(ge=1, le=200)]


class ReadTools:
    def __init__(self, api: AsyncApi) -> None:
        self._api = api

    async def browse_rooms(self, room: Subtree = "", limit: Limit = 50) -> dict[str, Any]:
        """List a room's child rooms and its own series. Start with no room."""
        tree = await self._api.get("/series/tree", room=room, limit=limit)
        own = await self._api.get("/series", room=room, direct=True, limit=limit)
        return tree | {"own_series": own["series"], "own_series_total": own["total"]}

    async def find_series(
        self, words: str, room: Subtree = "", limit: Limit = 50
    ) -> dict[str, Any]:
        """Find series by words in their room or event type."""
        return await self._api.get("/series", q=words, room=room, limit=limit)

    async def focus_queue(
        self, room: Subtree = "", only_paged: bool = False, limit: Limit = 20
    ) -> dict[str, Any]:
        """List the open incidents, most deserving of attention first."""
        return await self._api.get("/queue", room=room, paged=only_paged or None, limit=limit)

    async def read_incident(self, incident_id: IncidentId, limit: Limit = 25) -> dict[str, Any]:
        """Read an incident: its story, why it paged or not, members, actions, notes, diagnosis."""
        return await self._api.get(f"/incidents/{incident_id}", limit=limit)

    async def list_gaps(
        self, room: Subtree = "", event_type: EventType | None = None, limit: Limit = 20
    ) -> dict[str, Any]:
        """List the latest readings that departed from a prediction, each with its incident."""
        return await self._api.get("/gaps", room=room, event_type=event_type, limit=limit)

    async def forecast(
        self, room: Room, event_type: EventType, horizon_seconds: float = 60, points: Points = None
    ) -> dict[str, Any]:
        """Forecast a series, with a band, that many seconds after its newest reading.

        With points, also give a curve of that many forecasts, at even steps up to then.
        """
        series = {"room": room, "event_type": event_type, "points": points}
        return await self._api.get("/forecast", **series, horizon_seconds=horizon_seconds)

    async def list_predictors(self, room: Subtree = "", limit: Limit = 20) -> dict[str, Any]:
        """List the track records of those who register predictions, the most trusted first."""
        return await self._api.get("/predictors", room=room, limit=limit)

    async def read_track_record(self, predictor: str, room: Subtree = "") -> dict[str, Any]:
        """Read a predictor's calibration, its bias (predicted less actual) and its worst gaps."""
        return await self._api.get(f"/predictors/{quote(predictor, safe='')}", room=room)

    async def read_consensus(
        self, room: Room, event_type: EventType, due: dt.datetime | None = None
    ) -> dict[str, Any]:
        """Pool a series' open predictions for one time, weighted by trust in their predictors."""
        series = {"room": room, "event_type": event_type}
        return await self._api.get("/consensus", **series, due=due and due.isoformat())

    async def read_lounge(self, limit: Limit = 20) -> dict[str, Any]:
        """Read what the council and agents have posted, the newest last."""
        return await self._api.get("/lounge", limit=limit)

    async def list_groups(
        self, room: Subtree = "", at: dt.datetime | None = None, limit: Limit = 10
    ) -> dict[str, Any]:
        """List which series are in which coalitions and incidents, and why; now or at a time."""
        return await self._api.get(
            "/history/groups", room=room, at=at and at.isoformat(), limit=limit
        )
