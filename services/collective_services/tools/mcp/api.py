"""The HTTP API, with errors that an agent can act on."""

from contextvars import ContextVar
from typing import Annotated, Any

import httpx
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

TIMEOUT_SECONDS = 30.0

Room = Annotated[str, Field(description="A path such as plant1/line3/pump.")]
EventType = Annotated[str, Field(description="What is measured, such as temperature.")]
IncidentId = Annotated[str, Field(pattern=r"^[\w-]+$", description="As the focus queue gives it.")]

#: Where one server has several callers: the credentials of the one being served.
caller_headers: ContextVar[dict[bytes, bytes] | None] = ContextVar("caller_headers", default=None)


class AsyncApi:
    def __init__(self, url: str, headers: dict[bytes, bytes]) -> None:
        self._url = url
        self.http = httpx.AsyncClient(headers=headers, timeout=TIMEOUT_SECONDS)

    async def get(self, path: str, **query: Any) -> dict[str, Any]:
        given = {name: value for name, value in query.items() if value is not None}
        return await self._call("GET", path, params=given)

    async def post(self, path: str, **body: Any) -> dict[str, Any]:
        return await self._call("POST", path, json=body)

    async def _call(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        try:
            url = f"{self._url}/api/v1{path}"
            reply = await self.http.request(method, url, headers=caller_headers.get(), **options)
            is_json = reply.headers.get("content-type") == "application/json"
            answer: dict[str, Any] = reply.json() if reply.is_success or is_json else {}
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            raise ToolError(f"Collective does not answer ({error}). Is it running?") from None
        if not reply.is_success:
            cause = str(answer.get("detail", reply.text))
            raise ToolError(f"Collective answered {reply.status_code}: {cause[:1000]}")
        return answer
