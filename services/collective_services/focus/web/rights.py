"""What a user may do through the API.

A route that takes a `Subtree`, a `SeriesRoom` or the `Caller` answers for one subtree, and must
show and change nothing outside the caller's. Any other route concerns the whole deployment. So a
new route is closed to users of one subtree until it takes one of these.

| Route            | Reading needs          | Changing needs          |
|------------------|------------------------|-------------------------|
| One subtree      | `read`                 | `operate`               |
| Whole deployment | `read`, for every room | `admin`, for every room |
"""

import asyncio
from collections.abc import Callable, Mapping
from functools import cache
from typing import Annotated, Any, get_type_hints

from fastapi import Depends, HTTPException, Query, Request

from collective_ai.runtime.names import in_subtree
from collective_ai.runtime.settings.users import ADMIN, Role, User
from collective_services.focus.incidents.excerpt import excerpt_of
from collective_services.focus.incidents.incident import Incident
from collective_services.focus.web.context import worker_of

EFFECT_SECONDS = 20.0


class ApiCaller:
    """The user of one request."""

    def __init__(self, request: Request) -> None:
        self.user: User = request.user
        self._request = request

    def name(self, claimed: str | None) -> str | None:
        """Who acts, for a story. The single token is shared, so its holders name themselves."""
        return claimed if self.user is ADMIN else self.user.name

    def room(self, room: str) -> str:
        """The room, if it is the user's."""
        if not self.user.sees(room):
            raise _beyond(self.user, room or "every room")
        return room

    def subtree(self, room: str) -> str:
        """The user's part of a subtree."""
        return self.user.room if in_subtree(self.user.room, room) else self.room(room)

    def incident(self, incident_id: str) -> Incident:
        """As much of an incident as the user may see."""
        whole = worker_of(self._request).core.store.get(incident_id)
        if found := whole and excerpt_of(whole, self.user.room):
            return found
        raise HTTPException(404, f"there is no incident {incident_id}, or it has been forgotten")

    def whole_incident(self, incident_id: str) -> Incident:
        """An incident to act on. An action reaches all its members, and all of its storm."""
        self.incident(incident_id)
        store = worker_of(self._request).core.store
        incident = store.get(incident_id)
        assert incident
        if not all(self.user.sees(each.room) for each in store.sharing_alert(incident)):
            raise _beyond(self.user, "all of this incident")
        return incident

    async def record(self, what: str, room: str, entry: Mapping[str, Any] | None = None) -> None:
        """Put a line into the audit list and, in the same message, an entry into focus's log."""
        try:
            async with asyncio.timeout(EFFECT_SECONDS):
                await worker_of(self._request).record_as(self.user.name, what, room, entry)
        except TimeoutError:
            raise HTTPException(504, "stored, but focus is behind: it takes effect later") from None


async def _caller(request: Request) -> ApiCaller:
    return ApiCaller(request)


Caller = Annotated[ApiCaller, Depends(_caller)]


async def _series_room(caller: Caller, room: str) -> str:
    return caller.room(room.strip("/"))


async def _subtree(
    request: Request,
    caller: Caller,
    room: Annotated[str, Query(description="A room and everything below it; empty for all.")] = "",
) -> str:
    is_one_series = bool(request.query_params.get("event_type"))
    return (caller.room if is_one_series and room else caller.subtree)(room.strip("/"))


SeriesRoom = Annotated[str, Depends(_series_room)]
Subtree = Annotated[str, Depends(_subtree)]


async def authorize(request: Request) -> None:
    """Runs before every route of the API."""
    user: User = request.user
    is_for_subtree = _answers_for_subtree(request.scope["endpoint"])
    role: Role = "read" if request.method == "GET" else "operate" if is_for_subtree else "admin"
    if not user.has(role):
        raise HTTPException(403, f"this needs the role {role}, and {user.name} has {user.role}")
    if user.room and not is_for_subtree:
        raise _beyond(user, "the whole deployment")


@cache
def _answers_for_subtree(endpoint: Callable[..., object]) -> bool:
    hints = get_type_hints(endpoint, include_extras=True).values()
    return any(hint in (Caller, SeriesRoom, Subtree) for hint in hints)


async def _admin(caller: Caller) -> ApiCaller:
    return caller


#: The caller of a route that changes the whole deployment, which needs it for the audit list.
AdminCaller = Annotated[ApiCaller, Depends(_admin)]


def _beyond(user: User, what: str) -> HTTPException:
    return HTTPException(403, f"{user.name} has rights in {user.room}, and not in {what}")
