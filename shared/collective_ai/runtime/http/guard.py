"""Who may use an HTTP port.

With a token, callers must show it. Without one the port is on loopback, where the danger is a web
page in the operator's browser: one from another origin, or one whose own name has been made to
resolve to this machine.
"""

import base64
import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

PROBES = ("/healthz", "/readyz")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token.encode() if token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["path"] not in PROBES:
            try:
                refusal = self._refusal(scope["method"], Headers(scope=scope))
            except ValueError:
                refusal = JSONResponse({"detail": "a header is malformed"}, 400)
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, method: str, headers: Headers) -> Response | None:
        if self._token:
            if not hmac.compare_digest(_credential(headers), self._token):
                challenge = {
                    "WWW-Authenticate": 'Basic realm="Collective: the password is the token"'
                }
                return JSONResponse({"detail": "a valid token is needed"}, 401, challenge)
        elif not is_loopback(urlsplit(f"//{headers.get('host', '')}").hostname or ""):
            return JSONResponse({"detail": "without a token, only loopback names are served"}, 403)
        if _from_another_origin(method, headers):
            return JSONResponse({"detail": "requests from other origins are refused"}, 403)
        return None


def _credential(headers: Headers) -> bytes:
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        return base64.b64decode(value).partition(b":")[2]
    return value.encode("latin-1") if scheme.lower() == "bearer" else b""


def _from_another_origin(method: str, headers: Headers) -> bool:
    """Following a link from elsewhere is fine; fetching, posting and framing are not."""
    if site := headers.get("sec-fetch-site"):
        is_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
        return site not in ("same-origin", "none") and not is_link
    return "origin" in headers and urlsplit(headers["origin"]).netloc != headers.get("host")
