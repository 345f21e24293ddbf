"""A standby passes API calls to the active focus, so any replica can stand behind one address."""

from collections.abc import AsyncIterator
from functools import cached_property

import httpx
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from collective_ai.runtime.protocol.export import NOTES_HEADER
from collective_ai.runtime.shards.runtime import Runtime
from collective_services.focus.io.worker import SHARD, active_worker
from collective_services.focus.web.context import NO_ACTIVE_REPLICA

API = "/api/v1"
FORWARDED = "collective-forwarded"  # Two standbys may each take the other for active.
CONNECT_SECONDS, ANSWER_SECONDS = 2.0, 300.0  # A debate of the council takes longest.
RETURNED_HEADERS = ("content-type", "content-disposition", "retry-after", NOTES_HEADER)


class Forwarding:
    def __init__(self, app: ASGIApp, runtime: Runtime) -> None:
        self._app, self._runtime = app, runtime

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        is_mine = active_worker(self._runtime) or FORWARDED in request.headers
        url = None if is_mine else self._runtime.owner_url(SHARD)
        if url and url != self._runtime.url and scope["path"].startswith(API):
            await (await self._forward(request, url))(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    @cached_property
    def _client(self) -> httpx.AsyncClient:
        timeout = httpx.Timeout(ANSWER_SECONDS, connect=CONNECT_SECONDS)
        return httpx.AsyncClient(timeout=timeout, trust_env=False)

    async def _forward(self, request: Request, url: str) -> Response:
        headers = [header for header in request.headers.raw if header[0] == b"content-type"]
        headers += request.auth.items()
        path, query = request.scope["raw_path"], request.scope["query_string"]
        try:
            passed_on = self._client.build_request(
                request.method,
                httpx.URL(url).copy_with(raw_path=path + b"?" + query),
                headers=[*headers, (FORWARDED.encode(), b"1")],
                content=await request.body(),
            )
            reply = await self._client.send(passed_on, stream=True)
        except (httpx.HTTPError, httpx.InvalidURL):
            return JSONResponse({"detail": NO_ACTIVE_REPLICA}, 503, {"Retry-After": "1"})
        returned = {name: reply.headers[name] for name in RETURNED_HEADERS if name in reply.headers}
        return StreamingResponse(_body_of(reply), reply.status_code, returned)


async def _body_of(reply: httpx.Response) -> AsyncIterator[bytes]:
    """Piece by piece, since an export may be larger than memory."""
    try:
        async for piece in reply.aiter_bytes():
            yield piece
    finally:
        await reply.aclose()
