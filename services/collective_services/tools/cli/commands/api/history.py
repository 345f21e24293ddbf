"""`collective history`: which series were grouped with which."""

import datetime as dt
from typing import Annotated, Any

import typer

from collective_services.tools.cli.commands.api.focus import Limit, Room
from collective_services.tools.cli.options import (
    Api,
    Config,
    Json,
    Port,
    Url,
    fail,
    print_json,
    with_api,
)
from collective_services.tools.cli.tables import print_table, print_text

app = typer.Typer()
history = typer.Typer(help="Coalitions and incidents, now and at any earlier time.")
app.add_typer(history, name="history")

TIME_HELP = "Such as 2026-03-01T03:12, or 03:12 for the latest one; local time without an offset."
At = Annotated[str | None, typer.Option(metavar="TIME", help=f"{TIME_HELP} Else now.")]
Kind = Annotated[str | None, typer.Option(help="Only coalition, or only incident.")]
COLUMNS = ("kind", "group_id", "room", "event_type", "since", "cause")


@history.callback(invoke_without_command=True)
def groups(
    context: typer.Context,
    at: At = None,
    room: Room = None,
    kind: Kind = None,
    limit: Limit = 20,
    url: Url = None,
    port: Port = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Show what is grouped with what, and why; with --at, what was."""
    if context.invoked_subcommand:
        if any((at, room, kind, url, port, config, as_json)):
            fail(f"put the options after `{context.invoked_subcommand}`")
        return
    query = {"at": parse_moment(at), "room": room, "kind": kind, "limit": limit}
    found = Api(url, port, config).call("GET", "/history/groups", **query)
    if as_json:
        print_json(found["groups"])
        return
    rows = [member for group in found["groups"] for member in group["members"]]
    print_table(rows, COLUMNS, len(rows), "No groups.")
    count = sum(group["member_count"] for group in found["groups"])
    if count > len(rows) or found["total"] > limit:
        print_text(f"These are {len(rows):,} members of the largest of {found['total']:,} groups.")


@history.command()
@with_api
def series(api: Api, room: str, event_type: str, limit: Limit = 50, as_json: Json = False) -> None:
    """Show the groups that a series has been in, the latest first."""
    query = {"room": room, "event_type": event_type, "limit": limit}
    rows = api.call("GET", "/history/series", **query)["memberships"]
    if as_json:
        print_json(rows)
    else:
        columns = ("kind", "group_id", "since", "until", "cause", "end_cause")
        print_table(rows, columns, len(rows), "It has been in no group.")


@history.command()
@with_api
def diff(
    api: Api,
    since: Annotated[str, typer.Argument(help=TIME_HELP)],
    until: Annotated[str | None, typer.Argument(help="Another time; else now.")] = None,
    room: Room = None,
    kind: Kind = None,
    limit: Limit = 100,
    as_json: Json = False,
) -> None:
    """Show how the groups differ between two times."""
    query = {
        "since": parse_moment(since),
        "until": parse_moment(until),
        "room": room,
        "kind": kind,
    }
    found = api.call("GET", "/history/difference", **query, limit=limit)
    if as_json:
        print_json(found)
    else:
        rows = [each | {"change": side} for side in ("joined", "left") for each in found[side]]
        total = found["joined_total"] + found["left_total"]
        print_table(rows, ("change", *COLUMNS), total, "No difference.")


@history.command()
@with_api
def verify(api: Api, as_json: Json = False) -> None:
    """Check the hash chain, and name the first record that is altered or missing."""
    api.timeout_seconds = 600.0
    verification = api.call("GET", "/history/verify")
    if as_json:
        print_json(verification)
    if fault := verification["fault"]:
        which = f"record {fault['record']}" if fault["record"] else "the oldest record"
        fail(f"{which} {fault['problem']}")
    if not as_json:
        print_text(_describe(verification))


def _describe(verification: dict[str, Any]) -> str:
    if not verification["records"]:
        return "The history is empty."
    dropped = " The stream has dropped the earlier ones." if verification["first"] > 1 else ""
    return (
        f"Records {verification['first']} to {verification['last']} are intact.{dropped}\n"
        f"The last hash is {verification['hash']}"
    )


def parse_moment(text: str | None, zone: dt.tzinfo | None = None) -> str | None:
    """A time without an offset is in `zone`, or else local."""
    if text is None:
        return None
    try:
        if ":" not in text[:3]:
            moment = dt.datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or zone).astimezone().isoformat()
        clock = dt.time.fromisoformat(f"0{text}" if text[1:2] == ":" else text)
    except (ValueError, OverflowError):
        fail(f"{text!r} is not a time such as 2026-03-01T03:12 or 03:12")
    now = dt.datetime.now(clock.tzinfo or zone)
    today = dt.datetime.combine(now, clock, now.tzinfo)
    return (today - dt.timedelta(days=today > now)).astimezone().isoformat()
