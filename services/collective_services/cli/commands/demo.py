"""`collective demo` and `simulate`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from collective_services.cli.commands.up import announce, run
from collective_services.cli.options import Config, Nats, NoRefit, Port, load_settings

if TYPE_CHECKING:
    from collective_services.local.system import LocalSystem

app = typer.Typer()


@app.command()
def demo(
    nats: Nats = None,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the data here, instead of dropping it.")
    ] = None,
    port: Port = None,
    config: Config = None,
    no_refit: NoRefit = False,
    browser: Annotated[bool, typer.Option(help="Open the dashboard, if on a terminal.")] = True,
) -> None:
    """Run `up` with a simulated fleet that has history and develops faults."""
    import sys
    import tempfile
    import threading
    import webbrowser

    from collective_services.local.system import LocalSystem

    settings = load_settings(config, no_refit, nats__url=nats, http__port=port)
    with tempfile.TemporaryDirectory(prefix="collective-demo-") as scratch:
        system = LocalSystem(settings, config, data or Path(scratch))

        def when_ready() -> None:
            announce(system)
            system.add("simulate", ["simulate"])
            threading.Thread(target=_show_gaps, args=[system], daemon=True).start()
            if browser and sys.stdout.isatty():
                threading.Thread(target=webbrowser.open, args=[system.url], daemon=True).start()

        run([system], when_ready)


@app.command()
def simulate(
    nats: Nats = None,
    config: Config = None,
    history_hours: Annotated[float, typer.Option(min=0, help="How much past to send first.")] = 26,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the noise.")] = 0,
) -> None:
    """Publish the demo's fleet to a running system, until interrupted."""
    import asyncio

    from collective_services.demo import publisher

    with suppress(KeyboardInterrupt):
        asyncio.run(publisher.simulate(load_settings(config, nats__url=nats), history_hours, seed))


def _show_gaps(system: "LocalSystem") -> None:
    import asyncio

    from collective_services.demo.watcher import print_gaps

    asyncio.run(print_gaps(system.settings, system.nats_url))
