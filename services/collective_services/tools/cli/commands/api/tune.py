"""`collective tune`."""

from typing import Annotated, Any, Literal

import typer

from collective_services.tools.cli.commands.api.actions import By, Comment, Room, confirm
from collective_services.tools.cli.options import Api, Json, fail, print_json, with_api
from collective_services.tools.cli.tables import print_table, print_text

app = typer.Typer()

PREVIEW_WAIT_SECONDS = 300.0


@app.command()
@with_api
def tune(
    api: Api,
    room: Room,
    priority: Annotated[
        Literal["high", "normal", "low", "never"] | None,
        typer.Option(help="How readily it pages. A limit pages at any priority."),
    ] = None,
    sensitivity: Annotated[
        float | None, typer.Option(help="2 reports departures half the usual size.")
    ] = None,
    preview: Annotated[
        bool, typer.Option("--preview", help="Only show what it would have done over the history.")
    ] = False,
    comment: Comment = None,
    by: By = None,
    as_json: Json = False,
) -> None:
    """Change a room's priority or sensitivity, over what the settings file says."""
    if priority is None and sensitivity is None:
        fail("give --priority or --sensitivity")
    change = {"room": room, "priority": priority, "sensitivity": sensitivity}
    if not preview:
        confirm(api.call("POST", "/tunings", change | {"by": by, "comment": comment}), as_json)
        return
    api.timeout_seconds = PREVIEW_WAIT_SECONDS
    found = api.call("GET", "/tunings/preview", **change)
    (print_json if as_json else _print_preview)(found)


def _print_preview(found: dict[str, Any]) -> None:
    print_text(
        "Replayed {readings:,} readings of {series:,} series, from {since} to {until}. "
        "Nothing was changed.".format(**found["covered"])
    )
    for name in ("pages", "gaps"):
        each = found[name]
        print_text(
            f"\n{name.capitalize()}: {each['before']:,} now, {each['after']:,} with the change "
            f"({each['gained_count']:,} gained, {each['lost_count']:,} lost, "
            f"{each['sooner_count']:,} sooner, {each['later_count']:,} later)."
        )
        rows = [row | {"change": side} for side in ("gained", "lost") for row in each[side]]
        columns = ["change", "ts", "room", *["event_type"] * (name == "gaps"), "what"]
        if rows:
            print_table(rows, columns, each["gained_count"] + each["lost_count"], "")
    for note in found["notes"]:
        print_text(f"Note: {note}.")
