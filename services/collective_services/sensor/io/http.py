"""Prometheus remote write and OTLP. Success means that JetStream has stored the readings."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from nats.errors import Error as NatsError
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.telemetry import metrics
from collective_services.sensor.confine import confined
from collective_services.sensor.ingest import OTLP_SUBJECT, REMOTE_WRITE_SUBJECT, Ingest
from collective_services.sensor.io.appender import Appender
from collective_services.sensor.io.rejects import report
from collective_services.sensor.limits import MESSAGE_BYTES_MAX
from collective_services.sensor.refusals import Refusal, Reject
from collective_services.sensor.rows import Decoded

# Past either of these, a request is answered 503 at once.
REQUESTS_MAX = 64
BYTES_HELD_MAX = 32 * 1024**2
BODY_SECONDS_MAX = 30.0

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_WRITE_1_0 = (_PROTOBUF, f"{_PROTOBUF};proto=prometheus.writerequest")
_WRITE_2_0 = f"{_PROTOBUF};proto=io.prometheus.write.v2.request"
# Both senders try again after 503. Prometheus drops what gets 408 or 429.
_TRY_AGAIN = 503


class _HttpError(Exception):
    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status
        self.headers = {"Retry-After": "1"} if status == _TRY_AGAIN else None


class HttpIngest:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._ingest = Ingest(bus.settings)
        self._appender = Appender(bus)
        self._requests = self._bytes_held = 0

    def app(self) -> Starlette:
        routes = {"/api/v1/write": self._remote_write, "/v1/metrics": self._otlp}
        return Starlette(routes=[Route(path, to, methods=["POST"]) for path, to in routes.items()])

    async def _remote_write(self, request: Request) -> Response:
        kind = _header(request, "content-type", _PROTOBUF)
        headers: dict[str, str] = {}
        version_2 = partial(self._ingest.remote_write_2, reply_headers=headers)
        decode = version_2 if kind == _WRITE_2_0 else self._ingest.remote_write
        try:
            if kind not in (*_WRITE_1_0, _WRITE_2_0):
                raise _HttpError(415, f"send {_PROTOBUF}, or for remote write 2.0, {_WRITE_2_0}")
            if _header(request, "content-encoding", "snappy") != "snappy":
                raise _HttpError(415, "the body must be compressed with snappy")
            rejects = await self._store(request, REMOTE_WRITE_SUBJECT, decode)
        except _HttpError as failure:
            return PlainTextResponse(str(failure), failure.status, failure.headers)
        if rejects:
            count = sum(reject.count for reject in rejects)
            detail = f"{count} samples were refused, and the rest stored: {rejects[0].detail}"
            return PlainTextResponse(detail, 400, headers)
        return Response(status_code=204, headers=headers)

    async def _otlp(self, request: Request) -> Response:
        from collective_services.sensor.formats.otlp.wire import failure_reply, success_reply

        kind = _header(request, "content-type", "").partition(";")[0]
        encoding = _header(request, "content-encoding", "identity")
        is_json = kind == _JSON
        reply_kind = _JSON if is_json else _PROTOBUF
        try:
            if kind != reply_kind or encoding not in ("identity", "gzip"):
                raise _HttpError(415, f"send {_PROTOBUF} or {_JSON}, plain or with gzip")
            decode = partial(self._ingest.otlp, is_json=is_json, is_gzipped=encoding == "gzip")
            rejects = await self._store(request, OTLP_SUBJECT, decode)
        except _HttpError as failure:
            reply = failure_reply(str(failure), is_json)
            return Response(reply, failure.status, failure.headers, reply_kind)
        return Response(success_reply(rejects, is_json), media_type=reply_kind)

    async def _store(
        self, request: Request, subject: str, decode: Callable[[bytes, float], Decoded]
    ) -> list[Reject]:
        """Store a request's readings, and give what was refused of them."""
        user, body = request.user, bytearray()
        if not user.has("ingest"):
            raise _HttpError(403, f"this needs the role ingest, and {user.name} has {user.role}")
        self._requests += 1
        try:
            await self._read(request, body)
            read = partial(decode, bytes(body), time.time())
            decoded = await self._appender.append(lambda: confined(read(), user.room, subject))
        except Refusal as refusal:
            await report(self._bus, [Reject(refusal.reason, str(refusal), subject, 0, b"")], {})
            raise _HttpError(413 if refusal.reason == "too_large" else 400, str(refusal)) from None
        except NatsError as error:
            raise _overloaded(f"JetStream did not store the readings: {error}") from None
        finally:
            self._requests -= 1
            self._bytes_held -= len(body)
        await report(self._bus, decoded.rejects, decoded.skipped)
        return decoded.rejects

    async def _read(self, request: Request, body: bytearray) -> None:
        declared = int(request.headers.get("content-length", 0))
        self._admit(declared)
        try:
            async with asyncio.timeout(BODY_SECONDS_MAX):
                async for chunk in request.stream():
                    body += chunk
                    self._bytes_held += len(chunk)
                    self._admit(len(body))
        except (TimeoutError, ClientDisconnect):
            raise _HttpError(_TRY_AGAIN, "the body did not arrive in time") from None

    def _admit(self, body_bytes: int) -> None:
        if body_bytes > MESSAGE_BYTES_MAX:
            raise Refusal("too_large", f"a body is at most {MESSAGE_BYTES_MAX} bytes")
        if self._requests > REQUESTS_MAX or self._bytes_held > BYTES_HELD_MAX:
            raise _overloaded("too many requests are waiting")


def _overloaded(detail: str) -> _HttpError:
    metrics.REJECTED.labels("overloaded").inc()
    return _HttpError(_TRY_AGAIN, detail)


def _header(request: Request, name: str, default: str) -> str:
    return request.headers.get(name, default).replace(" ", "").lower()
