"""`collective predictors`: who predicts well."""

from typing import Annotated, Any
from urllib.parse import quote

import typer

from collective_services.tools.cli.commands.api.focus import Limit, Room
from collective_services.tools.cli.options import Api, Json, print_json, with_api
from collective_services.tools.cli.tables import print_table, print_text

app = typer.Typer()

SCORES = ("settled", "hit_rate", "confidence", "calibration", "brier", "skill", "bias", "trust")


@app.command()
@with_api
def predictors(
    api: Api,
    name: Annotated[str | None, typer.Argument(help="One predictor, in full.")] = None,
    room: Room = None,
    limit: Limit = 20,
    as_json: Json = False,
) -> None:
    """List predictors' track records, the most trusted first."""
    if name:
        record = api.call("GET", f"/predictors/{quote(name, safe='')}", room=room)
        (print_json if as_json else _print_record)(record)
        return
    found = api.call("GET", "/predictors", room=room, limit=limit)
    if as_json:
        print_json(found["predictors"])
    else:
        if_none = "No prediction has had an outcome."
        print_table(found["predictors"], ("predictor", *SCORES), found["total"], if_none)


def _print_record(record: dict[str, Any]) -> None:
    print_text(f"{record['predictor']}\n")
    rows = [record | {"room": record["room"] or "(all)"}, *record["subtrees"]]
    print_table(rows, ("room", *SCORES), len(rows), "")
    print_text("\nWorst gaps:")
    columns = ("ts", "room", "event_type", "predicted", "probability", "actual", "confidence")
    print_table(record["worst_gaps"], (*columns, "prediction_id"), 0, "None.")
