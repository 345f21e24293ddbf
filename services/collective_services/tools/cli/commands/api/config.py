"""`collective config check` and `collective rules`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from collective_services.tools.cli.options import (
    Api,
    Config,
    Json,
    Port,
    Url,
    fail,
    load_settings,
    print_json,
    scope_of,
    with_api,
)
from collective_services.tools.cli.tables import print_table, print_text

app = typer.Typer()
config_app = typer.Typer(help="Check settings before they are used.", no_args_is_help=True)
app.add_typer(config_app, name="config")


@config_app.command()
def check(
    file: Annotated[Path | None, typer.Argument(help="The same as --config.")] = None,
    url: Url = None,
    port: Port = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Check the settings as a service would at its start. Fails if one would.

    With --url or --port, also name the rules that match no series of that running system.
    """
    from collective_ai.runtime.settings import SettingsError
    from collective_ai.runtime.settings.rooms import unmatched_warning
    from collective_services.focus.notify.io.senders import open_senders

    settings = load_settings(file or config)
    try:
        receivers = [each.name for each in open_senders(settings)]
    except SettingsError as error:
        fail(str(error))
    warnings: list[str] = []
    if url or port:
        body = {"keys": list(settings.rooms)}
        found = Api(url, port, file or config).call("POST", "/rules/unmatched", body)
        warnings += map(unmatched_warning, found["keys"])
    if as_json:
        print_json({"rules": list(settings.rooms), "receivers": receivers, "warnings": warnings})
        return
    print_text(f"OK: {settings.origin.file or 'no file, so only variables and defaults'}")
    print_text(f"Room rules: {len(settings.rooms)}. Receivers: {', '.join(receivers) or 'none'}.")
    for warning in warnings:
        print_text(f"Warning: {warning}")


@app.command()
@with_api
def rules(
    api: Api,
    room: Annotated[str, typer.Argument(help="A room, or matchers such as namespace=shop.")],
    event_type: Annotated[str | None, typer.Argument(help="Only this series of the room.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=100, help="The most series to show.")] = 5,
    as_json: Json = False,
) -> None:
    """Show a series' labels, the rules that hold for it, and who would hear of its pages."""
    scope = scope_of(room, event_type)
    found = api.call("GET", "/rules", **scope, limit=limit)["series"]
    if not found:
        fail(f"no series matches {' '.join(filter(None, (room, event_type)))}")
    if as_json:
        print_json(found)
        return
    for index, series in enumerate(found):
        print_text(("\n" if index else "") + _heading(series))
        rows = [
            {
                "setting": name,
                "value": json.dumps(each["value"]),
                "rule": each["rule"] or "built in",
            }
            for name, each in series["settings"].items()
        ]
        print_table(rows, ("setting", "value", "rule"), 0, "Every setting has its default.")


def _heading(series: dict[str, Any]) -> str:
    muting = series["muted_by"]
    facts = {
        "Labels": ", ".join(f"{name}={value}" for name, value in sorted(series["labels"].items())),
        "Rules, the weakest first": ", ".join(series["rules"]),
        "Receivers": ", ".join(series["receivers"]),
        "Muted by": muting and f"{muting['action']} {muting['action_id']}",
        "Tuned by": ", ".join(
            f"{each['by'] or 'an operator'} (action {each['action_id']})"
            for each in series["tuned_by"]
        ),
    }
    lines = (f"{name}: {fact}" for name, fact in facts.items() if fact)
    return "\n".join([f"{series['room']} {series['event_type']}", *lines])
