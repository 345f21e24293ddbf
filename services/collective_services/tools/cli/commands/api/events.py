"""`collective event` and `collective events`."""

from typing import Annotated

import typer

from collective_services.tools.cli.commands.api.focus import Limit, Room
from collective_services.tools.cli.options import Api, Json, print_json, with_api
from collective_services.tools.cli.tables import print_table, print_text

app = typer.Typer()


@app.command()
@with_api
def event(
    api: Api,
    words: Annotated[
        list[str], typer.Argument(metavar="[ROOM] TEXT", help="What changed, and where.")
    ],
    room: Annotated[str | None, typer.Option(help="With all below it; else every room.")] = None,
    kind: Annotated[str, typer.Option(help="Such as deploy or maintenance.")] = "change",
    at: Annotated[str | None, typer.Option(help="Such as 2026-03-01T22:00Z; else now.")] = None,
    as_json: Json = False,
) -> None:
    """Note a deploy or maintenance. It shows on charts, and in incidents that follow it."""
    *rooms, text = words
    if len(rooms) + bool(room) > 1:
        raise typer.BadParameter("give one room at most, and put the text in quotes")
    body = {"room": room or next(iter(rooms), None), "text": text, "kind": kind, "ts": at}
    noted = api.call("POST", "/events", body)
    if as_json:
        print_json(noted)
    else:
        print_text(f"Noted for {noted['room'] or 'every room'} at {noted['ts']}.")
        if noted.get("warning"):
            print_text(f"Warning: {noted['warning']}")


@app.command()
@with_api
def events(api: Api, room: Room = None, limit: Limit = 20, as_json: Json = False) -> None:
    """List the deploys and maintenance that were noted, the newest first."""
    found = api.call("GET", "/events", room=room, limit=limit)
    if as_json:
        print_json(found["events"])
    else:
        print_table(found["events"], ("ts", "room", "kind", "text"), found["total"], "No events.")
