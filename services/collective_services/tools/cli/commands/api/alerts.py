"""`collective alerts test`."""

from typing import Annotated

import typer

from collective_services.tools.cli.options import (
    Api,
    Config,
    Json,
    Port,
    Url,
    fail,
    load_settings,
    print_json,
)

app = typer.Typer()
alerts = typer.Typer(help="Check that alerts reach people.", no_args_is_help=True)
app.add_typer(alerts, name="alerts")


@alerts.command("test")
def send_test(
    receiver: Annotated[str | None, typer.Argument(help="Try only this one.")] = None,
    url: Url = None,
    port: Port = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Send a test alert to each receiver, the webhook and Alertmanager. Fails if any does.

    It is sent from here, by the settings. With --url or --port, the running system sends it.
    """
    import asyncio

    from collective_ai.runtime.settings import SettingsError
    from collective_services.focus.notify.io.senders import try_receivers

    if url or port:
        api = Api(url, port, config)
        results = api.call("POST", "/alerts/test", {"receiver": receiver})["receivers"]
    else:
        try:
            results = asyncio.run(try_receivers(load_settings(config), receiver))
        except SettingsError as error:
            fail(str(error))
    if not results:
        fail(f"there is no receiver {receiver or 'in the settings'}: see docs/alerts.md")
    if as_json:
        print_json({"receivers": results})
    else:
        for each in results:
            outcome = f"failed ({each['error']})" if each["error"] else "sent"
            typer.echo(f"{each['receiver']}: {outcome}")
    if any(each["error"] for each in results):
        raise typer.Exit(1)
