"""`collective series`: the series that are known, and what each is taken for."""

from typing import Annotated

import typer

from collective_services.tools.cli.commands.api.focus import Limit, Room
from collective_services.tools.cli.options import Api, Json, print_json, with_api
from collective_services.tools.cli.tables import print_table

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
    print_table(found["series"], columns, found["total"], "No such series.")
