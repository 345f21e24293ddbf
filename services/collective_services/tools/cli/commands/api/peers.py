"""`collective peers`: pair with other deployments, see what they share, and hand rooms over."""

from typing import Annotated, Literal

import typer

from collective_services.tools.cli.options import (
    Api,
    Json,
    fail,
    load_settings,
    print_json,
    with_api,
)
from collective_services.tools.cli.settings_file import DEFAULT_FILE, File, editing

app = typer.Typer()
peers = typer.Typer(help="Learn from other deployments.", no_args_is_help=True)
app.add_typer(peers, name="peers")

Digest = Annotated[str, typer.Argument(help="Its digest, or the start of it.")]
Words = Annotated[str | None, typer.Option(help="For the other peer's operators to read.")]
Priority = Literal["low", "normal", "high"]
Reason = Literal["continuation", "escalation", "pause", "completion", "load_balance"]
SHORT_DIGEST = 12


@peers.command()
def init(name: str, config: File = DEFAULT_FILE) -> None:
    """Give this deployment a name and a key."""
    from collective_services.peers.io.keys import create_key

    key_file = config.resolve().with_name("peer.key")
    if config.exists() and (known_as := load_settings(config).peers.name):
        fail(f"{config} already names this deployment {known_as}")
    with editing(config, before_writing=lambda: create_key(key_file)) as document:
        document.setdefault("peers", {}).update(name=name, key_file=str(key_file))
    typer.echo(f"Wrote {key_file} and {config}. At each other deployment, run:")
    key(config)


@peers.command()
def key(config: File = DEFAULT_FILE) -> None:
    """Print the command with which another deployment pins this one's public key."""
    from collective_ai.runtime.settings import SettingsError
    from collective_services.peers.io.keys import load_key
    from collective_services.peers.protocol.envelope import public_hex

    own = load_settings(config).peers
    try:
        if own.key_file is None:
            fail("this deployment has no key: run `collective peers init NAME`")
        typer.echo(f"collective peers pair {own.name} {public_hex(load_key(own.key_file))}")
    except SettingsError as error:
        fail(str(error))


@peers.command()
def pair(
    name: str,
    public_key: str,
    share: Annotated[list[str] | None, typer.Option(help="A room to share with it.")] = None,
    take_room: Annotated[list[str] | None, typer.Option(help="One that it may hand over.")] = None,
    share_lessons: Annotated[
        bool, typer.Option("--share-lessons", help="Send it verdicts and their comments too.")
    ] = False,
    config: File = DEFAULT_FILE,
) -> None:
    """Pin another deployment's key. Nothing is shared with it but the rooms named here."""
    fields = {"public_key": public_key, "share": share or [], "take_rooms": take_room or []}
    lessons = {"share_lessons": True} if share_lessons else {}
    with editing(config) as document:
        document.setdefault("peers", {}).setdefault("known", {}).add(name, fields | lessons)
    typer.echo(f"Added {name} to {config}. Start the services again, with --config {config}.")


@peers.command()
def policy() -> None:
    """Print the default admission policy, as a start for your own."""
    from collective_services.peers.sharing.policy import default_policy

    typer.echo(default_policy(), nl=False)


@peers.command("list")
@with_api
def list_peers(api: Api, as_json: Json = False) -> None:
    """Show each peer, its trust and why that last moved, and the handoffs."""
    found = api.call("GET", "/peers")
    if as_json:
        return print_json(found)
    if not found["peers"]:
        return typer.echo("It has no peers. Was it started with the --config that names them?")
    _print_table(
        ("Peer", "Link", "Trust", "Shared", "Trust last moved because"),
        [
            (
                peer["name"],
                "up" if peer["up"] else "down",
                f"{peer['trust']:.2f}",
                " ".join(peer["share"]),
                next((change["reason"] for change in peer["trust_changes"]), ""),
            )
            for peer in found["peers"]
        ],
    )
    if handoffs := found["handoffs"]:
        keys = ("id", "room", "role", "peer", "phase", "problem")
        rows = [tuple(handoff[key] or "" for key in keys) for handoff in handoffs]
        _print_table(("Handoff", "Room", "As", "With", "Phase", "Problem"), rows)
    return None


@peers.command()
@with_api
def offers(
    api: Api, limit: Annotated[int, typer.Option(min=1, max=1000)] = 100, as_json: Json = False
) -> None:
    """Show the newest offers, each with its decision and the reasons."""
    found = api.call("GET", "/peers/offers", limit=limit)
    if as_json:
        return print_json(found)
    rows: list[tuple[str, ...]] = []
    for offer in found["offers"]:
        own = "withdrawn" if offer["withdrawn"] else "offered"
        decision = offer["decision"] or {"tier": own, "reasons": []}
        holds = ", ".join(filter(None, (offer["holds"], offer["says"])))
        series = f"{offer['room']} {offer['scope']['event_type']} ({holds})"
        users = str(offer["used_by"]) if offer["holds"] == "shape" else "-"
        about = offer["digest"][:SHORT_DIGEST], offer["issuer"], series, users
        rows.append((*about, decision["tier"], "; ".join(decision["reasons"])))
    return _print_table(("Offer", "From", "Of", "Users", "Decision", "Reasons"), rows)


@peers.command()
@with_api
def offer(api: Api, room: str, event_type: str) -> None:
    """Offer one series' model, beside those that are chosen automatically."""
    body = {"room": room.strip("/"), "event_type": event_type}
    api.call("POST", "/peers/offers", body)
    typer.echo("It is offered as soon as it shows a cycle: see `collective peers offers`.")


@peers.command()
@with_api
def withdraw(api: Api, digest: Digest, reason: str = "") -> None:
    """Take back an offer or evidence for good. Every series that used it goes back on its own."""
    path = f"/peers/records/{_quoted(digest)}/withdraw"
    done = api.call("POST", path, {"reason": reason})
    typer.echo(f"Withdrew {done['withdrawn']}.")


@peers.command()
@with_api
def note(api: Api, digest: Digest, lesson: Words = None, priority: Priority = "normal") -> None:
    """Attach a lesson to an offer of this deployment's."""
    path = f"/peers/offers/{_quoted(digest)}/context"
    done = api.call("PUT", path, {"lesson": lesson, "priority": priority})
    typer.echo(f"Attached to {done['annotated']}.")


@peers.command()
@with_api
def vouch(
    api: Api,
    peer: str,
    against: Annotated[bool, typer.Option("--against", help="Lower its trust instead.")] = False,
    context: Literal["offers", "evidence", "votes", "handoffs"] = "handoffs",
    reason: str = "no reason given",
) -> None:
    """Move a peer's trust as one claim that held up would."""
    body = {"held_up": not against, "context": context, "reason": reason}
    done = api.call("POST", f"/peers/{_quoted(peer)}/vouch", body)
    typer.echo(f"Trust in {peer} is now {done['trust']:.2f}.")


@peers.command()
@with_api
def handoff(
    api: Api,
    room: str,
    to: Annotated[str, typer.Option(metavar="PEER", help="Who takes the room over.")],
    reason: Reason = "load_balance",
    story: Words = None,
) -> None:
    """Move a room's subtree to a peer, with its models and open incidents, and wait for the end."""
    import time

    body = {"room": room.strip("/"), "peer": to, "reason": reason, "context": {"story": story}}
    state = api.call("POST", "/peers/handoffs", body)
    typer.echo(f"Handoff {state['id']} has begun. It goes on if this command is interrupted.")
    while state["phase"] not in ("integrated", "rolled_back"):
        time.sleep(0.5)
        state = next(h for h in api.call("GET", "/peers")["handoffs"] if h["id"] == state["id"])
    if state["phase"] == "rolled_back":
        fail(f"it was rolled back: {state['problem']}")
    typer.echo(f"{to} now judges {state['series']} series. Readings sent here are forwarded.")


@peers.command()
@with_api
def rollback(api: Api, handoff_id: str) -> None:
    """Roll back a handoff that the other peer has not yet received."""
    api.call("DELETE", f"/peers/handoffs/{_quoted(handoff_id)}")
    typer.echo("Rolling back.")


def _quoted(text: str) -> str:
    from urllib.parse import quote

    return quote(text, safe="")


def _print_table(headers: tuple[str, ...], rows: list[tuple[str, ...]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(*headers, box=None)
    for row in rows:
        # These are other peers' words, which must not drive the terminal.
        table.add_row(*("".join(filter(str.isprintable, cell)) for cell in row))
    Console(markup=False, highlight=False, emoji=False).print(table)
