"""`collective status` and `collective set-aside`."""

import sys
from collections.abc import Iterator
from typing import Annotated, Any
from urllib.parse import quote

import typer

from collective_services.tools.cli.options import Api, Json, print_json, with_api
from collective_services.tools.cli.tables import print_table, print_text

app = typer.Typer()

_UNJUDGED = {
    "late": "came late, and were checked only for limits, validity and large departures",
    "repeated": "were repeats, and were skipped",
    "while_off": "were taken while their machine was off, and were skipped",
}


@app.command()
@with_api
def status(api: Api, as_json: Json = False) -> None:
    """Show whether a running system is ready, its backlog, its refusals and its warnings."""
    found = api.call("GET", "/status")
    if as_json:
        return print_json(found)
    from rich.console import Console
    from rich.table import Table

    table = Table("Service", "PID", "Ready", "Shards", "Backlog", "URL", box=None)
    for row in _service_rows(found):
        table.add_row(*row)
    console = Console(markup=False, highlight=False)
    console.print(
        f"{'Ready' if found['ready'] else 'Not ready'}: {found['judged']:,} readings judged."
    )
    for reason, meaning in _UNJUDGED.items():
        if count := found.get("totals", {}).get(reason):
            console.print(f"{count:,} more {meaning}.")
    console.print(table)
    for service in found["services"]:
        for reason, count in service["rejected"].items():
            console.print(
                f"refused by the {service['name']}: {count:,} ({reason}) since it started"
            )
    for each in found.get("refusals", ()):
        print_text(
            f"refused {each['seconds_ago']} s ago on {each['subject']!r}: "
            f"{each['count']:,} ({each['reason']}): {each['detail']}"
        )
    for warning in found["warnings"]:
        console.print(f"warning: {warning}", style="yellow")
    return None


def _service_rows(found: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    is_seen = found.get("nats", "ok") == "ok"
    for each in found["services"]:
        ready = ("yes" if each["ready"] else "no") if is_seen else "unknown"
        shards = " ".join(each["shards"]) or "standby"
        backlog = f"{each['backlog']:,}" if is_seen else ""
        yield each["name"], str(each["pid"]), ready, shards, backlog, each["url"]
    for each in found.get("stopped", ()):
        backlog = "" if each["backlog"] is None else f"{each['backlog']:,} {each['backlog_unit']}"
        yield each["name"], "", "stopped", " ".join(each["shards"]), backlog, ""


@app.command("set-aside")
@with_api
def set_aside(
    api: Api,
    message_id: Annotated[
        str | None, typer.Argument(help="Write this message's payload to standard output.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the messages on which a service failed, or get one."""
    if message_id:
        sys.stdout.buffer.write(api.call("GET", f"/set-aside/{quote(message_id, safe='')}"))
    elif as_json:
        print_json(api.call("GET", "/set-aside"))
    else:
        rows = api.call("GET", "/set-aside")["messages"]
        print_table(rows, ["id", "time", "left_out", "error"], len(rows), "Nothing is set aside.")
