"""`collective mcp`."""

from importlib.util import find_spec
from typing import Annotated

import typer

from collective_services.tools.cli.options import Api, Config, Nats, Port, Url, fail, load_settings

app = typer.Typer()


@app.command()
def mcp(
    allow_writes: Annotated[
        bool, typer.Option("--allow-writes", help="Add tools that predict, report and act.")
    ] = False,
    url: Url = None,
    port: Port = None,
    nats: Nats = None,
    config: Config = None,
) -> None:
    """Serve a running system to an agent, over the Model Context Protocol on stdio."""
    if not find_spec("mcp"):
        fail("this needs the mcp extra: pip install '.[mcp]' in a clone")
    from collective_services.tools.mcp.server import create_server

    api, settings = Api(url, port, config), load_settings(config, nats__url=nats)
    if allow_writes and (url or port) and "url" not in settings.nats.model_fields_set:
        # Otherwise readings would go to one system, and be looked for in another.
        fail("with --url or --port, --allow-writes needs --nats: that system's NATS server")
    create_server(api.url, api.headers, settings, allow_writes=allow_writes).run()
