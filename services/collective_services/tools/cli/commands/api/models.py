"""`collective models`: a series' model versions."""

from typing import Annotated, Any

import typer

from collective_services.tools.cli.options import Api, Json, print_json, with_api
from collective_services.tools.cli.tables import print_table, print_text

app = typer.Typer()
models = typer.Typer(help="List a series' model versions, or roll one back.", no_args_is_help=True)
app.add_typer(models, name="models")

Room = Annotated[str, typer.Argument(help="The series' room, such as plant1/pump.")]
EventType = Annotated[str, typer.Argument(help="Its event type, such as temperature.")]


@models.command("list")
@with_api
def list_versions(api: Api, room: Room, event_type: EventType, as_json: Json = False) -> None:
    """Show the latest versions: what each learned, its backtest, and where it came from."""
    reply = api.call("GET", "/models", room=room, event_type=event_type)
    (print_json if as_json else _print_versions)(reply)


@models.command()
@with_api
def rollback(
    api: Api,
    room: Room,
    event_type: EventType,
    version: Annotated[int | None, typer.Option(help="Only if this is the one in use.")] = None,
    as_json: Json = False,
) -> None:
    """Go back to the version before the one in use, and hold off refits for a week."""
    request = {"room": room, "event_type": event_type, "version": version}
    reply = api.call("POST", "/models/rollback", request)
    if reply["queued"] and not as_json:
        print_text("The rollback is stored, and takes effect once the predictor has caught up.")
    (print_json if as_json else _print_versions)(reply)


def _print_versions(reply: dict[str, Any]) -> None:
    active = reply["active_version"]
    print_text(f"Version {active} is in use." if active else "The online model alone is in use.")
    rows = [_row(version) for version in reply["versions"]]
    columns = ["version", "state", "ts", "family", "summary", "error", "origin"]
    print_table(rows, columns, len(rows), "The learner has proposed no version yet.")


def _row(version: dict[str, Any]) -> dict[str, Any]:
    before, after = version["incumbent_error"], version["error"]
    origin = version["origin"] or {}
    return version | {
        "error": None if None in (before, after) else f"{before:.3g} to {after:.3g}",
        "origin": origin.get("peer") or origin.get("room") or "own readings",
    }
