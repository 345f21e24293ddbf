"""The operator's commands. Each prints the id with which `collective undo` takes it back."""

from typing import Annotated, Any, Literal
from urllib.parse import quote

import typer

from collective_services.tools.cli.options import Api, Json, print_json, scope_of, with_api
from collective_services.tools.cli.tables import print_table, print_text
from collective_services.tools.durations import parse_duration

app = typer.Typer()

ON_AN_INCIDENT = {
    "acknowledge": "Say that someone is on it. The incident stays open, lower in the queue.",
    "expect": "Mark an incident as expected: a repeat pages only if much larger or longer.",
    "accept": "Accept an incident's new level as normal, and close it.",
    "dismiss": "Close an incident, and learn nothing from it.",
}

Incident = Annotated[str, typer.Argument(help="Its id, as `collective focus` shows it.")]
Room = Annotated[str, typer.Argument(help="A room, with everything below it.")]
EventType = Annotated[str | None, typer.Argument(help="Only this series of the room.")]
Comment = Annotated[str | None, typer.Option(help="Why; kept with the action.")]
By = Annotated[str | None, typer.Option(envvar="USER", help="Who is acting.")]


def _add_incident_command(verb: str, summary: str) -> None:
    @app.command(verb, help=summary)
    @with_api
    def act(
        api: Api, incident: Incident, comment: Comment = None, by: By = None, as_json: Json = False
    ) -> None:
        path = f"/incidents/{quote(incident, safe='')}/{verb}"
        confirm(api.call("POST", path, {"by": by, "comment": comment}), as_json)


for verb, summary in ON_AN_INCIDENT.items():
    _add_incident_command(verb, summary)


@app.command()
@with_api
def verdict(
    api: Api,
    incident: Incident,
    verdict: Annotated[Literal["real", "noise"], typer.Argument(metavar="real|noise")],
    comment: Comment = None,
    by: By = None,
    as_json: Json = False,
) -> None:
    """Judge an incident, paged or not: after `real` its series page sooner, after `noise` later."""
    path = f"/incidents/{quote(incident, safe='')}/verdict"
    body = {"verdict": verdict, "by": by, "comment": comment}
    confirm(api.call("POST", path, body), as_json)


@app.command()
@with_api
def silence(
    api: Api,
    room: Annotated[
        str, typer.Argument(help="A room, with all below it, or matchers such as namespace=shop.")
    ],
    event_type: EventType = None,
    duration: Annotated[str, typer.Option("--for", help="Such as 45m, 1h30m or 2d.")] = "1h",
    starts: Annotated[str | None, typer.Option(help="Such as 2026-03-01T22:00; else now.")] = None,
    repeat: Annotated[Literal["daily", "weekly"] | None, typer.Option(help="Else once.")] = None,
    timezone: Annotated[str | None, typer.Option(help="The room's by default.")] = None,
    comment: Comment = None,
    by: By = None,
    as_json: Json = False,
) -> None:
    """Hold back the pages of a room or a series for a while, once or again and again."""
    body = scope_of(room, event_type) | {"by": by, "comment": comment}
    window = {"duration_seconds": _seconds(duration), "starts": starts, "repeat": repeat}
    confirm(api.call("POST", "/silences", body | window | {"timezone": timezone}), as_json)


@app.command()
@with_api
def retire(
    api: Api,
    room: Room,
    event_type: EventType = None,
    comment: Comment = None,
    by: By = None,
    as_json: Json = False,
) -> None:
    """Stop judging a series or a room: it gives no gap and never pages."""
    body = {"room": room, "event_type": event_type, "by": by, "comment": comment}
    confirm(api.call("POST", "/retirements", body), as_json)


@app.command()
@with_api
def actions(
    api: Api,
    standing: Annotated[
        bool, typer.Option("--standing", help="Only those that still hold back pages.")
    ] = False,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most rows to show.")] = 50,
    as_json: Json = False,
) -> None:
    """Show what operators have done, the newest first."""
    found = api.call("GET", "/actions", standing=standing, limit=limit)
    if as_json:
        print_json(found["actions"])
    else:
        rows = [each | {"details": _details(each)} for each in found["actions"]]
        columns = ("action_id", "action", "room", "by", "details")
        print_table(rows, columns, found["total"], "No actions.")


@app.command()
@with_api
def undo(
    api: Api,
    action: Annotated[str, typer.Argument(help="Its id, as `collective actions` shows it.")],
    by: By = None,
    as_json: Json = False,
) -> None:
    """Take an action back."""
    undone = api.call("DELETE", f"/actions/{quote(action, safe='')}", by=by)
    if as_json:
        print_json(undone)
    else:
        print_text(f"Undone: {undone['action']} in {undone['room'] or undone['match']}.")


def confirm(action: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(action)
    else:
        print_text(f"Done. To take it back: collective undo {action['action_id']}")
        if action.get("warning"):
            print_text(f"Warning: {action['warning']}")


def _details(action: dict[str, Any]) -> str:
    window = action["window"]
    details = (
        action["verdict"],
        action["priority"] and f"priority {action['priority']}",
        action["sensitivity"] and f"sensitivity {action['sensitivity']:g}",
        action["event_type"],
        action["match"],
        action["incident_id"] and f"incident {action['incident_id']}",
        window and f"{window['duration_seconds']:,.0f} s from {window['starts']}",
        window and window["repeat"],
        action["comment"],
        action["warning"],
        action["refused"] and f"refused: {action['refused']}",
        action["undone"] and f"undone by {action['undone_by'] or 'an operator'}",
    )
    return "; ".join(filter(None, details))


def _seconds(duration: str) -> float:
    if (seconds := parse_duration(duration)) is None:
        raise typer.BadParameter(f"{duration!r} is not like 45m, 1h30m or 2d", param_hint="--for")
    return seconds
