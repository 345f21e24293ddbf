"""The dashboard: static files, and the chart library uPlot from the package that ships it.

That is uPlot 1.6.31 (MIT), in `youplot`, whose Python is never imported.
"""

import base64
import gzip
import hashlib
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response

FOLDER = Path(__file__).parents[1] / "dashboard"
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
LIBRARY = {"uplot.js": "uplot.iife.min.js", "uplot.css": "uplot.min.css"}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
    "Vary": "Accept-Encoding",
}

site = APIRouter(include_in_schema=False)


@site.get("/")
def page(request: Request) -> Response:
    return _respond(request, FOLDER / "index.html")


@site.get("/assets/{name:path}")
def asset(request: Request, name: str) -> Response:
    if name not in _assets():
        raise HTTPException(404, "the dashboard has no such file")
    return _respond(request, _assets()[name])


@cache
def _assets() -> dict[str, Path]:
    files = (path for path in FOLDER.rglob("*") if path.suffix in MEDIA_TYPES)
    vendor = Path(str(distribution("youplot").locate_file("youplot/vendor")))
    library = {name: vendor / file for name, file in LIBRARY.items()}
    return {path.relative_to(FOLDER).as_posix(): path for path in files} | library


def _digest(content: bytes) -> str:
    return base64.b64encode(hashlib.sha256(content).digest()).decode()


def _respond(request: Request, path: Path) -> Response:
    """Browsers keep a file and ask each time whether it changed, so an upgrade shows at once."""
    content = path.read_bytes()
    headers = HEADERS | {"ETag": f'W/"{_digest(content)}"'}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        content, headers["Content-Encoding"] = gzip.compress(content, 1), "gzip"
    return Response(content, headers=headers, media_type=MEDIA_TYPES[path.suffix])
