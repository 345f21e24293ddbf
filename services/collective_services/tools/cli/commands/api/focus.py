"""`collective focus`, `incidents` and `gaps`."""

from typing import Annotated, Any
from urllib.parse import quote

import typer

from collective_ai.runtime.protocol.events import GapKind
from collective_services.tools.cli.options import Api, Json, print_json, with_api
from collective_services.tools.cli.tables import print_table, print_text

app = typer.Typer()

Room = Annotated[str | None, typer.Option(help="Only this room and those below it.")]
Limit = Annotated[int, typer.Option(min=1, max=1000, help="The most rows to show.")]
Paged = Annotated[bool, typer.Option("--paged", help="Only incidents that paged.")]


@app.command()
@with_api
def focus(
    api: Api,
    incident: Annotated[str | None, typer.Argument(help="Show this incident in full.")] = None,
    room: Room = None,
    paged: Paged = False,
    limit: Limit = 20,
    as_json: Json = False,
) -> None:
    """Show the open incidents, most deserving first, or the story of one."""
    if incident:
        found = api.call("GET", f"/incidents/{quote(incident, safe='')}", limit=limit)
        (print_json if as_json else _print_incident)(found)
    else:
        found = api.call("GET", "/queue", room=room, paged=paged or None, limit=limit)
        _print_incidents(found, as_json, "No open incidents.")


@app.command()
@with_api
def incidents(
    api: Api, room: Room = None, paged: Paged = False, limit: Limit = 20, as_json: Json = False
) -> None:
    """Show the latest incidents, open and closed."""
    found = api.call("GET", "/incidents", room=room, paged=paged or None, limit=limit)
    _print_incidents(found, as_json, "No incidents.")


@app.command()
@with_api
def gaps(
    api: Api,
    room: Room = None,
    event_type: Annotated[str | None, typer.Option(help="Only this event type.")] = None,
    kind: Annotated[
        GapKind | None, typer.Option("--kind", metavar="KIND", help="Only this one, such as drift.")
    ] = None,
    limit: Limit = 50,
    as_json: Json = False,
) -> None:
    """Show the latest gaps."""
    found = api.call("GET", "/gaps", room=room, event_type=event_type, kind=kind, limit=limit)
    if as_json:
        print_json(found["gaps"])
    else:
        columns = ("ts", "room", "event_type", "kind", "severity", "predicted", "actual")
        print_table(found["gaps"], columns, found["total"], "No gaps.")


def _print_incidents(found: dict[str, Any], as_json: bool, if_none: str) -> None:
    if as_json:
        print_json(found["incidents"])
    else:
        rows = [
            each | {"status": _status(each), "nearness": f"{int(100 * each['nearness'])}%"}
            for each in found["incidents"]
        ]
        columns = ("incident_id", "focus_score", "nearness", "status", "room", "headline")
        print_table(rows, columns, found["total"], if_none)


def _print_incident(incident: dict[str, Any]) -> None:
    print_text(f"{incident['room']}: {incident['severity']}, {_status(incident)}")
    why = "" if incident["why"] in incident["story"] else incident["why"]
    print_text(f"Priority: {incident['priority']}. {why}\n")
    print_text(f"{incident['story']}\n")
    if incident["diagnosis"]:
        print_text(f"{incident['diagnosis']['summary']}\n")
    columns = ("room", "event_type", "kind", "state", "first_ts", "predicted", "actual")
    print_table(incident["members"], columns, incident["member_count"], "")
    for note in incident["notes"]:
        # On one line, so that no part of it can pass for the system's own words.
        line = f"An agent's note ({note['action_id']}), by {note['by']}: {note['text']}"
        print_text("\n" + " ".join(line.split()))


def _status(incident: dict[str, Any]) -> str:
    marks = [mark for mark in ("paged", "acknowledged", "silenced") if incident[mark]]
    marks += [incident["storm_id"] and "in a storm", incident["verdict"]]
    return ", ".join(filter(None, [incident["outcome"] or "open", *marks]))
