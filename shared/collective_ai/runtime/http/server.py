"""A service's HTTP port: metrics, probes, and the service's own routes, all behind the guard."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

import uvicorn
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route, Router
from starlette.types import ASGIApp

from collective_ai.runtime.http.guard import Guard, is_loopback
from collective_ai.runtime.http.settings_file import SettingsFile
from collective_ai.runtime.nats.tasks import forever, until_one_ends
from collective_ai.runtime.settings import SettingsError
from collective_ai.runtime.settings.deployment import HttpSettings


def listening_socket(host: str, port: int, port_option: str = "--port") -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise SettingsError(
            f"cannot listen on {host} port {port}: {error.strerror}. "
            f"Stop what is using it, or choose another with {port_option}."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class HttpServer:
    def __init__(self, file: SettingsFile, port_option: str = "--port") -> None:
        self._file = file
        http: HttpSettings = file.started.http
        is_shared = file.started.users or http.user_header
        if not http.secret_token() and (is_shared or not is_loopback(http.host)):
            what = "having users" if is_shared else f"listening on {http.host}"
            raise SettingsError(f"{what} needs a token: set http.token or http.token_file")
        host = socket.gethostname() if http.host in ("0.0.0.0", "::") else http.host
        self.url = (
            http.advertise_url or f"http://{f'[{host}]' if ':' in host else host}:{http.port}"
        )
        self._socket = listening_socket(http.host, http.port, port_option)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    async def serve(self, app: ASGIApp | None, is_ready: Callable[[], bool]) -> None:
        async def readiness(_: Request) -> Response:
            if is_ready():
                return PlainTextResponse("ready\n")
            return PlainTextResponse("starting, stopping, or cut off from NATS\n", 503)

        routes: list[Route | Mount] = [
            Route("/metrics", _metrics),
            Route("/healthz", _healthy),
            Route("/readyz", readiness),
        ]
        if app:
            routes.append(Mount("", app))
        config = uvicorn.Config(
            Guard(Router(routes), self._file),
            log_config=None,
            log_level="warning",
            access_log=False,
            lifespan="off",
            ws="none",
            server_header=False,
            date_header=False,
            proxy_headers=False,
            limit_concurrency=1000,
        )
        await until_one_ends(_EmbeddedServer(config).serve([self._socket]), self._file.follow())


async def _metrics(request: Request) -> Response:
    if request.user.room or not request.user.has("read"):
        return PlainTextResponse("metrics name every room, so they need `read` for all\n", 403)
    return Response(generate_latest(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _healthy(_: Request) -> Response:
    return PlainTextResponse("ok\n")


class _EmbeddedServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the replica handles signals

    async def main_loop(self) -> None:
        """uvicorn's loop wakes ten times a second for signals and the date, unused here."""
        await forever()
