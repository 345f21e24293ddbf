"""`collective up`, `serve` and `compile`: running the services."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from collective_services.tools.cli.options import Config, Nats, NoRefit, Port, fail, load_settings

if TYPE_CHECKING:
    from collective_services.tools.local.system import LocalSystem

app = typer.Typer()

Data = Annotated[
    Path | None,
    typer.Option(
        "--data",
        metavar="DIR",
        help="Where the local nats-server keeps everything (~/.local/share/collective by default).",
    ),
]


class ServiceName(StrEnum):
    SENSOR = "sensor"
    PREDICTOR = "predictor"
    COMPARATOR = "comparator"
    FOCUS = "focus"
    LEARNER = "learner"


@app.command()
def up(
    nats: Nats = None,
    data: Data = None,
    port: Port = None,
    config: Config = None,
    no_refit: NoRefit = False,
) -> None:
    """Run the five services on this machine, with a nats-server unless --nats names one.

    Everything listens on loopback only. The sensor, predictor, comparator and learner take the four
    ports after --port. The nats-server takes 4222, or the fifth after --port if that is given.
    """
    from collective_services.tools.local.system import LocalSystem, default_data_folder

    settings = load_settings(config, no_refit, nats__url=nats, http__port=port)
    system = LocalSystem(settings, config, data or default_data_folder())
    run([system], lambda: announce(system))


@app.command()
def serve(
    service: Annotated[ServiceName, typer.Argument(help="Which of the five.")],
    nats: Nats = None,
    port: Annotated[int | None, typer.Option(help="Its HTTP port (8470 by default).")] = None,
    config: Config = None,
    no_refit: NoRefit = False,
) -> None:
    """Run one replica of one service: what a container runs."""
    from collective_services.tools.local import serving

    serving.serve(service, lambda: load_settings(config, no_refit, nats__url=nats, http__port=port))


@app.command("compile")
def compile_kernels(
    services: Annotated[
        list[ServiceName] | None, typer.Argument(help="Only those of these services.")
    ] = None,
) -> None:
    """Compile the numeric kernels now, so that the first start is as quick as later ones."""
    from collective_ai.runtime.settings import Settings
    from collective_services.tools.local import compiling
    from collective_services.tools.local.supervisor import ChildFailed
    from collective_services.tools.local.system import until_interrupted

    names = services or compiling.SERVICES_WITH_KERNELS
    try:
        with until_interrupted() as interrupted:
            compiling.compile_services(names, Settings(), interrupted)
    except ChildFailed as error:
        fail(str(error))
    if interrupted.is_set():
        raise typer.Abort
    if not services:
        compiling.compile_replay()


@app.command("nats-server")
def print_nats_server() -> None:
    """Print the path of the nats-server that `up` runs, downloading one if none is new enough."""
    from collective_ai.runtime.settings import SettingsError
    from collective_ai.runtime.telemetry.logs import configure_logs
    from collective_services.tools.local.nats_server import find_nats_server

    configure_logs("nats-server", "info")
    try:
        typer.echo(find_nats_server())
    except SettingsError as error:
        fail(str(error))


def run(systems: "list[LocalSystem]", when_ready: Callable[[], None]) -> None:
    from collective_ai.runtime.settings import SettingsError
    from collective_ai.runtime.telemetry.logs import configure_logs
    from collective_services.tools.local.supervisor import ChildFailed
    from collective_services.tools.local.system import run_systems

    configure_logs("up", "info")
    typer.echo("Starting. The first start after installing compiles kernels, and takes longer.")
    try:
        run_systems(systems, when_ready)
    except (SettingsError, ChildFailed, ConnectionError) as error:
        fail(str(error))


def announce(system: "LocalSystem") -> None:
    typer.echo(f"Ready. Ctrl-C stops everything.\n  dashboard and API  {system.url}")
    typer.echo(f"  HTTP ingest        http://127.0.0.1:{system.settings.http.port + 1}")
    if system.runs_nats:
        typer.echo(f"  NATS               {system.nats_url}\n  data               {system.data}")
