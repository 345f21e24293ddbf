"""`collective mcp` and `a2a`: the same tools, over either protocol."""

import asyncio
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from collective_services.tools.cli.options import Api, Config, Nats, Port, Url, fail, load_settings

if TYPE_CHECKING:
    from mcp.server.mcpserver import MCPServer

app = typer.Typer()

AllowWrites = Annotated[
    bool, typer.Option("--allow-writes", help="Let the agent predict, report and act.")
]


@app.command()
def mcp(
    allow_writes: AllowWrites = False,
    url: Url = None,
    port: Port = None,
    nats: Nats = None,
    config: Config = None,
) -> None:
    """Serve a running system to an agent, over the Model Context Protocol on stdio."""
    _tools("mcp", allow_writes, url, port, nats, config).run()


@app.command()
def a2a(
    allow_writes: AllowWrites = False,
    host: Annotated[str, typer.Option(help="Beyond loopback, it needs the token.")] = "127.0.0.1",
    listen: Annotated[int, typer.Option(metavar="PORT", help="The port to serve on.")] = 8480,
    public_url: Annotated[
        str | None, typer.Option(help="For the agent card, if callers come through a proxy.")
    ] = None,
    url: Url = None,
    port: Port = None,
    nats: Nats = None,
    config: Config = None,
) -> None:
    """Serve a running system to other agents, over the Agent2Agent protocol."""
    tools = _tools("a2a", allow_writes, url, port, nats, config)
    from collective_ai.runtime.http.server import HttpServer
    from collective_ai.runtime.http.settings_file import SettingsFile
    from collective_ai.runtime.settings import SettingsError
    from collective_services.tools.a2a.server import serve

    settings = load_settings(config, http__host=host, http__port=listen)
    settings.http.advertise_url = public_url
    try:
        http = HttpServer(SettingsFile(settings), port_option="--listen")
    except SettingsError as error:
        fail(str(error))
    with http:
        typer.echo(f"The agent card is at {http.url}/.well-known/agent-card.json")
        asyncio.run(serve(http, tools, settings))


def _tools(
    protocol: str, allow_writes: bool, url: Url, port: Port, nats: Nats, config: Path | None
) -> "MCPServer[Any]":
    """The protocol also names its extra and its package."""
    if not (find_spec(protocol) and find_spec("mcp")):
        fail(f"this needs the {protocol} extra: pip install '.[{protocol}]' in a clone")
    from collective_services.tools.mcp.server import create_server

    api, settings = Api(url, port, config), load_settings(config, nats__url=nats)
    if allow_writes and (url or port) and "url" not in settings.nats.model_fields_set:
        # Otherwise readings would go to one system, and be looked for in another.
        fail("with --url or --port, --allow-writes needs --nats: that system's NATS server")
    actor = f"an agent, through {protocol.upper()}"
    headers = api.headers if protocol == "mcp" else {}  # Each A2A caller brings its own.
    return create_server(api.url, headers, settings, allow_writes=allow_writes, actor=actor)
