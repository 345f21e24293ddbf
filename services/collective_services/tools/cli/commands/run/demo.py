"""`collective demo` and `simulate`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from collective_services.tools.cli.commands.run.up import announce, run
from collective_services.tools.cli.options import Config, Nats, NoRefit, Port, fail, load_settings

if TYPE_CHECKING:
    from collective_ai.runtime.settings import Settings
    from collective_services.tools.local.system import LocalSystem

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
    peers: Annotated[
        int, typer.Option(min=1, max=5, help="Run this many sites, which learn from each other.")
    ] = 1,
) -> None:
    """Run `up` with a simulated fleet that has history and develops faults."""
    import sys
    import tempfile
    import threading
    import webbrowser

    from collective_services.tools.local.system import LocalSystem

    settings = load_settings(config, no_refit, nats__url=nats, http__port=port)
    with tempfile.TemporaryDirectory(prefix="collective-demo-") as scratch:
        folder = data or Path(scratch)
        fleets = (
            _sites(peers, settings, config, folder)
            if peers > 1
            else {LocalSystem(settings, config, folder): []}
        )
        system = next(iter(fleets))

        def when_ready() -> None:
            for site, options in fleets.items():
                if peers > 1:
                    typer.echo(f"{site.settings.peers.name}: ", nl=False)
                announce(site)
                site.add("simulate", ["simulate", *options])
            threading.Thread(target=_show_gaps, args=[system], daemon=True).start()
            if browser and sys.stdout.isatty():
                threading.Thread(target=webbrowser.open, args=[system.url], daemon=True).start()

        run(list(fleets), when_ready)


@app.command()
def simulate(
    nats: Nats = None,
    config: Config = None,
    history_hours: Annotated[float, typer.Option(min=0, help="How much past to send first.")] = 26,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the noise.")] = 0,
    meter_days: Annotated[
        float, typer.Option(min=0, help="Add meters with a weekly pattern, and this much past.")
    ] = 0,
) -> None:
    """Publish the demo's fleet to a running system, until interrupted."""
    import asyncio

    from collective_services.tools.demo import publisher

    with suppress(KeyboardInterrupt):
        settings = load_settings(config, nats__url=nats)
        try:
            asyncio.run(publisher.simulate(settings, history_hours, seed, meter_days))
        except ConnectionError as error:
            fail(str(error))


def _sites(
    count: int, settings: "Settings", config: Path | None, data: Path
) -> "dict[LocalSystem, list[str]]":
    """Each site, with the options of its simulator."""
    from collective_ai.runtime.settings import SettingsError
    from collective_services.tools.demo.peers import SITES, peer_systems

    if "url" in settings.nats.model_fields_set:
        fail("with --peers each site runs a nats-server of its own, so leave out --nats")
    try:
        systems = peer_systems(count, settings, config, data)
    except (SettingsError, OSError) as error:
        fail(str(error))
    return {
        system: [f"--seed={seed}", "--history-hours=2", f"--meter-days={SITES[seed].meter_days}"]
        for seed, system in enumerate(systems)
    }


def _show_gaps(system: "LocalSystem") -> None:
    import asyncio

    from collective_services.tools.demo.watcher import print_gaps

    asyncio.run(print_gaps(system.settings, system.nats_url))
