"""`collective backup` and `restore`."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from collective_services.tools.cli.options import Config, Nats, fail, load_settings

if TYPE_CHECKING:
    from collective_ai.runtime.nats.connection import Bus
    from collective_ai.runtime.settings import Settings

app = typer.Typer()

CONNECT_SECONDS = 10


@app.command()
def backup(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    nats: Nats = None,
    config: Config = None,
) -> None:
    """Copy a running system's models, incidents, history and output streams to a folder."""
    from collective_services.tools.backup.create import create_backup

    _run(load_settings(config, nats__url=nats), create_backup, folder)
    typer.echo(f"Backed up to {folder}.")


@app.command()
def restore(
    folder: Annotated[Path, typer.Argument(help="What `collective backup` wrote.")],
    nats: Nats = None,
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Restore into this new folder, for `collective up --data`."
        ),
    ] = None,
    config: Config = None,
) -> None:
    """Verify a backup and load it into an empty server, with the settings' number of partitions."""
    from collective_ai.runtime.settings import SettingsError
    from collective_services.tools.backup.restore import restore_backup
    from collective_services.tools.local.system import server_alone

    settings = load_settings(config, nats__url=nats)
    if data and "url" in settings.nats.model_fields_set:
        fail("give --data or a server (--nats, or the setting nats.url), not both")
    if data is None:
        _run(settings, restore_backup, folder)
    else:
        try:
            with server_alone(settings, data) as server:
                _run(load_settings(config, nats__url=server.nats_url), restore_backup, folder)
        except SettingsError as error:
            fail(str(error))
    typer.echo("Restored and verified. Start the services.")


def _run(settings: "Settings", job: "Callable[[Bus, Path], Awaitable[None]]", folder: Path) -> None:
    import asyncio

    from nats.errors import Error as NatsError

    from collective_ai.runtime.nats.connection import Bus
    from collective_ai.runtime.state.migrations import Incompatible
    from collective_services.tools.backup.folder import BackupError

    async def connected() -> None:
        bus = Bus(settings)
        try:
            await asyncio.wait_for(bus.connect("backup"), CONNECT_SECONDS)
        except TimeoutError:
            raise BackupError("no NATS server answered: name one with --nats") from None
        try:
            await job(bus, folder)
        finally:
            await bus.client.close()

    try:
        asyncio.run(connected())
    except (BackupError, Incompatible, NatsError, OSError) as error:
        fail(str(error))
