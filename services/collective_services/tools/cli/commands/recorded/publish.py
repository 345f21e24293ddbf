"""`collective publish`."""

from typing import Annotated

import typer

from collective_services.tools.cli.inputs import Files, Inputs, with_input_options
from collective_services.tools.cli.options import (
    Config,
    Json,
    Nats,
    fail,
    load_settings,
    print_json,
)
from collective_services.tools.replay.options import FileOptions, PrometheusOptions

app = typer.Typer()


@app.command()
@with_input_options
def publish(
    files: Files = None,
    *,
    room: Annotated[
        str,
        typer.Option("--room", metavar="ROOM", help="Where the series go, such as plant1/pump."),
    ] = "",
    nats: Nats = None,
    config: Config = None,
    as_json: Json = False,
    file_options: FileOptions,
    prometheus: PrometheusOptions,
) -> None:
    """Send recorded data to a running system, oldest first, and wait until it is stored.

    Series from Prometheus need no --room: they get the names that remote write gives them.
    """
    from collective_services.sensor.naming.rooms import child_room
    from collective_services.tools.replay.io.publisher import Publisher

    if files and not room:
        fail("say where the file's series go, as in --room plant1/pump")
    settings = load_settings(config, nats__url=nats)
    inputs = Inputs(files or [], file_options, prometheus, settings)
    try:
        room = room and child_room("", room.strip("/"))
        with Publisher(settings) as publisher:
            inputs.each(lambda _: room, publisher.send)
    except (ValueError, ConnectionError) as error:
        fail(str(error))
    if as_json:
        print_json({"readings": publisher.readings})
    elif publisher.readings or not inputs.failures:
        typer.echo(f"Published {publisher.readings:,} readings.")
    raise typer.Exit(1 if inputs.failures else 0)
