"""`collective tokens`, which edits the settings file, and `collective audit`."""

import secrets
from typing import Annotated, Literal

import typer

from collective_services.tools.cli.commands.api.focus import Limit, Room
from collective_services.tools.cli.options import (
    Api,
    Json,
    fail,
    load_settings,
    print_json,
    with_api,
)
from collective_services.tools.cli.settings_file import DEFAULT_FILE, File, editing
from collective_services.tools.cli.tables import print_table, print_text

app = typer.Typer()
tokens = typer.Typer(help="Give people and programs tokens of their own.", no_args_is_help=True)
app.add_typer(tokens, name="tokens")

Name = Annotated[str, typer.Argument(help="As the audit list and stories will show it.")]


@tokens.command()
def add(
    name: Name,
    role: Annotated[Literal["read", "operate", "ingest", "admin"], typer.Option()] = "read",
    room: Annotated[str | None, typer.Option(help="With all below it; else every room.")] = None,
    config: File = DEFAULT_FILE,
) -> None:
    """Add a user, and print its token. Only a hash is kept, so it is shown this once."""
    import tomlkit

    from collective_ai.runtime.settings.users import token_digest

    if room is not None and not room.strip("/"):
        fail("--room is empty: leave it out to grant every room")
    token = secrets.token_urlsafe(32)
    user = {"name": name, "role": role, "room": room, "token_sha256": token_digest(token.encode())}
    with editing(config) as document:
        users = document.setdefault("users", tomlkit.aot())
        users.append({key: value for key, value in user.items() if value is not None})
    typer.echo(token)
    if not load_settings(config).http.secret_token():
        typer.echo("Services with users need an admin's token too: set http.token_file.", err=True)


@tokens.command("list")
def list_users(config: File = DEFAULT_FILE, as_json: Json = False) -> None:
    """Show the users, with their roles and rooms."""
    rows = [
        each.model_dump(exclude={"token_sha256"}) | {"has_token": bool(each.token_sha256)}
        for each in load_settings(config).users
    ]
    if as_json:
        print_json(rows)
    else:
        print_table(rows, ("name", "role", "room", "has_token"), len(rows), "No users.")


@tokens.command()
def revoke(name: Name, config: File = DEFAULT_FILE) -> None:
    """Remove a user. Running services follow within a second."""
    with editing(config) as document:
        users = document.get("users", [])
        names = [str(each.get("name")).casefold() for each in users]
        if name.casefold() not in names:
            fail(f"{config} has no user {name}")
        del users[names.index(name.casefold())]
    print_text(f"Removed {name} from {config}.")


@app.command()
@with_api
def audit(
    api: Api,
    room: Room = None,
    user: Annotated[str | None, typer.Option(help="Only what this user did.")] = None,
    limit: Limit = 50,
    as_json: Json = False,
) -> None:
    """Show who changed what, the newest first."""
    found = api.call("GET", "/audit", room=room, user=user, limit=limit)
    if as_json:
        print_json(found["entries"])
    else:
        columns = ("ts", "user", "by", "what", "room", "action_id")
        print_table(found["entries"], columns, found["total"], "Nothing was changed.")
