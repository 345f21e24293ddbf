"""`collective series` and `forecast`: what each series is taken for, and what it should read."""

from typing import Annotated

import typer

from collective_services.tools.cli.commands.api.focus import Limit, Room
from collective_services.tools.cli.commands.api.models import EventType
from collective_services.tools.cli.commands.api.models import Room as SeriesRoom
from collective_services.tools.cli.options import Api, Json, print_json, with_api
from collective_services.tools.cli.tables import print_table, print_text

app = typer.Typer()


@app.command()
@with_api
def series(
    api: Api,
    words: Annotated[list[str] | None, typer.Argument(help="Words in the room or name.")] = None,
    room: Room = None,
    limit: Limit = 20,
    as_json: Json = False,
) -> None:
    """List series with their nature and cadence. A room's settings can correct either."""
    query = {"q": " ".join(words or []), "room": room, "limit": limit}
    found = api.call("GET", "/series", **query)
    if as_json:
        print_json(found)
        return
    columns = ["room", "event_type", "nature", "cadence_seconds", "unit", "readings"]
    # History holds only numbers, so it has no count of a state's readings.
    rows = [
        row | {"readings": None} if row["nature"] == "state" else row for row in found["series"]
    ]
    print_table(rows, columns, found["total"], "No such series.")


@app.command()
@with_api
def forecast(
    api: Api,
    room: SeriesRoom,
    event_type: EventType,
    horizon_seconds: Annotated[float, typer.Option(help="After the newest reading.")] = 60,
    points: Annotated[int, typer.Option(help="Forecasts at even steps up to then.")] = 6,
    as_json: Json = False,
) -> None:
    """Forecast a series, and show how its outside forecasters stand."""
    query = {"horizon_seconds": horizon_seconds, "points": points}
    found = api.call("GET", "/forecast", room=room, event_type=event_type, **query)
    if as_json:
        print_json(found)
        return
    rows = [each | {"forecaster": each["forecaster"] or "(built in)"} for each in found["points"]]
    print_table(rows, ("ts", "predicted", "lower", "upper", "forecaster"), len(rows), "")
    if forecasters := found["forecasters"]:
        print_text("")
        columns = ("forecaster", "state", "scored", "error", "built_in_error", "late_points")
        print_table(forecasters, columns, len(forecasters), "")
