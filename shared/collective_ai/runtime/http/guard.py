"""Who is calling an HTTP port. The routes find the `User` in `request.user`, and check its rights.
`request.auth` has the headers with which another port takes a call as this same user's.

With a token, callers must show one, or come through the trusted proxy. Without one the port is on
loopback, where the danger is a web page in the operator's browser: one from another origin, or one
whose own name has been made to resolve to this machine.
"""

import base64
import ipaddress
from urllib.parse import quote, unquote, urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from collective_ai.runtime.http.directory import UserDirectory
from collective_ai.runtime.http.settings_file import SettingsFile
from collective_ai.runtime.settings.deployment import bearer
from collective_ai.runtime.settings.users import ADMIN, User

PROBES = ("/healthz", "/readyz")
# With the admin's token, this names the user for whom a replica passes a call on.
_ON_BEHALF_OF = "collective-user"
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="Collective: the password is the token"'}
# A browser would hold a script's call back behind its password prompt, until the call timed out.
_SCRIPT_CHALLENGE = {"WWW-Authenticate": "Bearer"}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, file: SettingsFile) -> None:
        self._app, self._settings = app, file.started.http
        self._users = UserDirectory(file)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["path"] not in PROBES:
            try:
                request = Request(scope)
                scope["user"], scope["auth"] = self._admit(request), self._credentials_of(request)
            except HTTPException as error:
                app = JSONResponse({"detail": error.detail}, error.status_code, error.headers)
            except ValueError:
                app = JSONResponse({"detail": "a header is malformed"}, 400)
        await app(scope, receive, send)

    def _admit(self, request: Request) -> User:
        self._users.refresh()
        if self._users.needs_sign_in:
            user = self._identify(request)
        elif is_loopback(urlsplit(f"//{request.headers.get('host', '')}").hostname or ""):
            user = ADMIN
        else:
            raise HTTPException(403, "without a token, only loopback names are served")
        if _from_another_origin(request):
            raise HTTPException(403, "requests from other origins are refused")
        return user

    def _identify(self, request: Request) -> User:
        if name := self._name_from_proxy(request):
            return self._named(name)
        if not (user := self._users.by_token(_token_of(request))):
            challenge = _SCRIPT_CHALLENGE if "x-requested-with" in request.headers else _CHALLENGE
            raise HTTPException(401, "a valid token is needed", challenge)
        if not (name := request.headers.get(_ON_BEHALF_OF)):
            return user
        if user is not ADMIN:
            raise HTTPException(403, "only the admin's token can call on behalf of a user")
        return self._named(unquote(name))

    def _name_from_proxy(self, request: Request) -> str | None:
        names = request.headers.getlist(self._settings.user_header or "")
        if not names or not request.client:
            return None
        address = ipaddress.ip_address(request.client.host)
        if not any(address in network for network in self._settings.trusted_proxies):
            return None
        (name,) = names  # Of two, one may be the caller's own.
        return name.encode("latin-1").decode()

    def _named(self, name: str) -> User:
        if user := self._users.by_name(name):
            return user
        raise HTTPException(403, f"{name} is signed in, but is not among the [[users]]")

    def _credentials_of(self, request: Request) -> dict[bytes, bytes]:
        """The caller's own. One whom the proxy signed in has none, so this port vouches."""
        if name := self._name_from_proxy(request):
            return bearer(self._users.admin_token) | {_ON_BEHALF_OF.encode(): quote(name).encode()}
        own = (b"authorization", _ON_BEHALF_OF.encode())
        return {name: value for name, value in request.headers.raw if name in own}


def _token_of(request: Request) -> bytes:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        return base64.b64decode(value).partition(b":")[2]
    return value.encode("latin-1") if scheme.lower() == "bearer" else b""


def _from_another_origin(request: Request) -> bool:
    """Following a link from elsewhere is fine; fetching, posting and framing are not."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        is_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        return site not in ("same-origin", "none") and not is_link
    return "origin" in headers and urlsplit(headers["origin"]).netloc != headers.get("host")
