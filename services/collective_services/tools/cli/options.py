"""Options, errors and API calls that commands share."""

import functools
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

if TYPE_CHECKING:
    from collective_ai.runtime.settings import Settings

Config = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="A TOML file of settings.")
]
Nats = Annotated[str | None, typer.Option("--nats", metavar="URL", help="The NATS server to use.")]
Port = Annotated[
    int | None, typer.Option("--port", help="The port of the dashboard and API (8470 by default).")
]
Url = Annotated[
    str | None,
    typer.Option(
        "--url", envvar="COLLECTIVE_URL", help="The system's API, if it is not on this machine."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
NoRefit = Annotated[
    bool, typer.Option("--no-refit", help="Keep the learner from changing any model.")
]


def fail(message: str) -> NoReturn:
    typer.echo(f"error: {message}", err=True)
    raise typer.Exit(1)


def load_settings(config: Path | None, no_refit: bool = False, **flags: Any) -> "Settings":
    """Flags are named like variables: `http__port=port`, `nats__url=nats`."""
    from collective_ai.runtime.settings import Settings, SettingsError

    try:
        return Settings.load(config, learner__refit=False if no_refit else None, **flags)
    except SettingsError as error:
        fail(str(error))


def scope_of(room: str, event_type: str | None) -> dict[str, Any]:
    """The API's terms for the arguments `ROOM [TYPE]`, in whose place there may be matchers."""
    from collective_ai.runtime.settings.matchers import looks_like_matchers, parse_matchers

    if not looks_like_matchers(room):
        return {"room": room, "event_type": event_type}
    is_matcher = looks_like_matchers(event_type or "")
    more = [event_type if is_matcher else {"__name__": event_type}] if event_type else []
    try:
        return {"match": ", ".join(map(str, parse_matchers([room, *more])))}
    except ValueError as error:
        fail(str(error))


def print_json(value: Any) -> None:
    typer.echo(json.dumps(value, indent=2, ensure_ascii=False))


class Api:
    """The HTTP API of a running system. A failed call ends the command with its cause."""

    def __init__(self, url: str | None, port: int | None, config: Path | None) -> None:
        from collective_ai.runtime.settings.deployment import bearer

        self.timeout_seconds = 60.0
        self.file_type = "application/octet-stream"  # an answer of this type is returned as bytes
        http = load_settings(config, http__port=port).http
        self.url = (url or f"http://127.0.0.1:{http.port}").rstrip("/")
        self.headers = bearer(http.secret_token())

    def call(self, method: str, path: str, body: Any = None, **query: Any) -> Any:
        import httpx

        try:
            reply = httpx.request(
                method,
                f"{self.url}/api/v1{path}",
                params={name: value for name, value in query.items() if value is not None},
                json=body,
                headers=self.headers,
                timeout=self.timeout_seconds,
            )
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            fail(
                f"no answer from {self.url} ({error}). "
                "Start a system with `collective up`, or name one with --port or --url."
            )
        if reply.is_success and reply.headers.get("content-type", "").startswith(self.file_type):
            return reply.content
        is_json = reply.headers.get("content-type") == "application/json"
        if not is_json and (reply.content or not reply.is_success):
            hint = "" if reply.is_server_error else ", not in JSON: is it the dashboard's address?"
            fail(f"{self.url} answered {reply.status_code} {reply.reason_phrase}{hint}")
        if reply.is_error:
            fail(str(reply.json().get("detail")))
        return reply.json() if reply.content else None


def with_api(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command --url, --port and --config, and passes it the `api` that they name."""

    def run(
        *, url: Url = None, port: Port = None, config: Config = None, **options: object
    ) -> None:
        command(api=Api(url, port, config), **options)

    *added, _ = inspect.signature(run).parameters.values()
    own = [each for each in inspect.signature(command).parameters.values() if each.name != "api"]
    functools.update_wrapper(run, command, assigned=("__name__", "__doc__"))
    run.__annotations__ = run.__annotations__ | command.__annotations__
    run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    return run
