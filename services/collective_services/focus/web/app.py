"""The HTTP application: the routes that it finds, and its errors."""

import importlib
import pkgutil
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from nats.errors import Error as NatsError
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import JSONResponse, Response

from collective_ai.runtime.nats.rpc import Unavailable
from collective_ai.runtime.shards.runtime import Runtime
from collective_services.focus.web import routes
from collective_services.focus.web.forwarding import API, Forwarding
from collective_services.focus.web.known_parameters import refuse_unknown_parameters
from collective_services.focus.web.rights import authorize

BODY_BYTES_MAX = 1024**2


def create_app(runtime: Runtime) -> FastAPI:
    # FastAPI's own documentation pages load scripts from the internet, so they are off.
    app = FastAPI(
        title="Collective",
        version=version("collective-ai"),
        openapi_url=f"{API}/openapi.json",
        docs_url=None,
        redoc_url=None,
    )
    app.state.runtime = runtime
    checks = [Depends(authorize), Depends(refuse_unknown_parameters)]
    for found in pkgutil.walk_packages(routes.__path__, f"{routes.__name__}."):
        module = importlib.import_module(found.name)
        if router := getattr(module, "router", None):
            app.include_router(router, prefix=API, dependencies=checks)
        if site := getattr(module, "site", None):
            app.include_router(site)

    @app.get("/openapi.json", include_in_schema=False)
    async def description() -> Response:
        return JSONResponse(app.openapi())

    app.exception_handler(RequestValidationError)(_bad_request)
    app.exception_handler(NatsError)(_unavailable)
    app.exception_handler(Unavailable)(_unavailable)
    app.add_middleware(Forwarding, runtime=runtime)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=BODY_BYTES_MAX)
    return app


async def _bad_request(_: Request, error: RequestValidationError) -> Response:
    return JSONResponse({"detail": "; ".join(map(_fault, error.errors()))}, 422)


def _fault(error: dict[str, Any]) -> str:
    """The field and the cause. The first part of a location only says `body` or `query`."""
    field, cause = ".".join(map(str, error["loc"][1:])), error["msg"].removeprefix("Value error, ")
    return f"{field}: {cause}" if field else str(cause)


async def _unavailable(_: Request, error: Exception) -> Response:
    return JSONResponse({"detail": str(error)}, 503, {"Retry-After": "1"})
