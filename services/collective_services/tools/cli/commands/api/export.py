"""`collective export` and `collective report`."""

import datetime as dt
from pathlib import Path
from typing import Annotated

import typer

from collective_services.tools.cli.commands.api.focus import Room
from collective_services.tools.cli.commands.api.history import parse_moment
from collective_services.tools.cli.options import Api, fail, with_api
from collective_services.tools.durations import parse_duration

app = typer.Typer()

_TIME_HELP = "Such as 2026-03-01T08:00, or 7d for that long ago."
Since = Annotated[str | None, typer.Option(metavar="TIME", help=f"The start. {_TIME_HELP}")]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="The end, which is not included.")]
Zone = Annotated[
    str | None,
    typer.Option(metavar="ZONE", help="For the times shown, and those given without an offset."),
]


@app.command()
@with_api
def export(
    api: Api,
    file: Annotated[
        Path | None, typer.Argument(help="A .csv, .parquet or .xlsx; else standard output.")
    ] = None,
    room: Room = None,
    what: Annotated[
        str, typer.Option(help="readings, forecasts, gaps or incidents; for .xlsx also a list.")
    ] = "readings",
    since: Since = None,
    until: Until = None,
    timezone: Zone = None,
    file_format: Annotated[
        str | None, typer.Option("--format", help="csv, parquet or xlsx, whatever the name.")
    ] = None,
    display: Annotated[
        bool, typer.Option("--display", help="Add display names, and values in their units.")
    ] = False,
    partial: Annotated[
        bool, typer.Option("--partial", help="Take what is left, if some is known to be lost.")
    ] = False,
) -> None:
    """Write all of a subtree's readings, forecasts, gaps or incidents of a period to a file."""
    import asyncio

    from collective_ai.client.download import download_export, format_of

    try:
        query = {
            "room": room,
            "what": [each.strip() for each in what.split(",")],
            "format": file_format or (format_of(file) if file else "csv"),
            **_period(since, until, timezone),
            "display": display,
            "partial": partial,
        }
        notes = asyncio.run(download_export(api.url, api.headers, query, file))
    except BrokenPipeError:  # Typer ends quietly, as `| head` expects.
        raise
    except (ValueError, OSError) as error:
        fail(str(error))
    for note in notes:
        typer.echo(f"note: {note}", err=True)


@app.command()
@with_api
def report(
    api: Api,
    file: Annotated[Path, typer.Argument(help="Where to write the page.")] = Path("report.html"),
    room: Room = None,
    since: Since = None,
    until: Until = None,
    timezone: Zone = None,
    send: Annotated[
        str | None, typer.Option(metavar="RECEIVER", help="Send it there, in place of a file.")
    ] = None,
) -> None:
    """Write one page on the last seven days: pages, near misses, drifts and unreliable sensors."""
    api.timeout_seconds, api.file_type = 600.0, "text/html"
    query = {"room": room, **_period(since, until, timezone)}
    if send:
        api.call("POST", "/report/send", {"receiver": send}, **query)
        typer.echo(f"{send}: sent")
        return
    page = api.call("GET", "/report", **query)
    try:
        file.write_bytes(page)
    except OSError as error:
        fail(f"cannot write {file}: {error.strerror}")
    typer.echo(f"The report is in {file}.", err=True)


def _period(since: str | None, until: str | None, timezone: str | None) -> dict[str, str | None]:
    from zoneinfo import ZoneInfo

    from collective_ai.runtime.settings.rooms import known_timezone

    def moment(text: str | None) -> str | None:
        if text and (seconds := parse_duration(text)) is not None:
            return (dt.datetime.now(dt.UTC) - dt.timedelta(seconds=seconds)).isoformat()
        return parse_moment(text, ZoneInfo(known_timezone(timezone)) if timezone else None)

    try:
        return {"since": moment(since), "until": moment(until), "timezone": timezone}
    except (ValueError, OverflowError) as error:
        fail(str(error))
