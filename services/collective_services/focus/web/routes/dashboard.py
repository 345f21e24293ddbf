"""The dashboard: static files, and the chart library from Plotly's Python package."""

import base64
import gzip
import hashlib
import re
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
HEADERS = {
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


@cache
def _policy() -> str:
    """Nothing inline is allowed but Plotly's style elements: an empty one, and that of its maps."""
    styles = [b"", *re.findall(rb"textContent=`(\.maplibregl[^`]*)`", plotly_path().read_bytes())]
    allowed = " ".join(f"'sha256-{_digest(style)}'" for style in styles)
    return (
        f"default-src 'none'; script-src 'self'; style-src 'self' {allowed}; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )


def _digest(content: bytes) -> str:
    return base64.b64encode(hashlib.sha256(content).digest()).decode()


def _respond(request: Request, path: Path) -> Response:
    """Browsers keep a file and ask each time whether it changed, so an upgrade shows at once."""
    content = path.read_bytes()
    headers = HEADERS | {"Content-Security-Policy": _policy(), "ETag": f'W/"{_digest(content)}"'}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        content, headers["Content-Encoding"] = gzip.compress(content, 1), "gzip"
    return Response(content, headers=headers, media_type=MEDIA_TYPES[path.suffix])
