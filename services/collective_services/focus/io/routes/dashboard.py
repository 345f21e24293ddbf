"""The dashboard: static files, and the chart library from Plotly's Python package."""

import base64
import gzip
import hashlib
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response

FOLDER = Path(__file__).parents[2] / "dashboard"
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
# Plotly makes an empty <style>, and fills it through the CSS object model.
_EMPTY_STYLE = f"'sha256-{base64.b64encode(hashlib.sha256().digest()).decode()}'"
HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' {_EMPTY_STYLE}; img-src 'self'; "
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


def plotly_path() -> Path:
    return Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))


@cache
def _assets() -> dict[str, Path]:
    files = (path for path in FOLDER.rglob("*") if path.suffix in MEDIA_TYPES)
    return {path.relative_to(FOLDER).as_posix(): path for path in files} | {
        "plotly.js": plotly_path()
    }


def _respond(request: Request, path: Path) -> Response:
    """Browsers keep a file and ask each time whether it changed, so an upgrade shows at once."""
    content = path.read_bytes()
    headers = HEADERS | {"ETag": f'W/"{hashlib.sha256(content).hexdigest()}"'}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        content, headers["Content-Encoding"] = gzip.compress(content, 1), "gzip"
    return Response(content, headers=headers, media_type=MEDIA_TYPES[path.suffix])
