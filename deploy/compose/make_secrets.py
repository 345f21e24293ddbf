"""Makes the secrets of docker-compose.yml: `make_secrets.py FOLDER [show]`.

FOLDER has a subfolder per container. A secret that exists is kept. $PUBLISHERS lists the NATS
users that may publish to one subtree only, as in `plant1=plant1 line3=plant2/line3`.
$MQTT_PORT, if it is set, is where they may do so over MQTT too.
"""

import json
import os
import re
import secrets
import sys
from pathlib import Path

from collective_ai.runtime.names import subject_of

SERVICES = ("sensor", "predictor", "comparator", "focus", "learner")
ACCOUNT_USERS = (*SERVICES, "reader", "admin")
OTHER_SECRETS = ("publisher", "token", "grafana")
MQTT_STORE_BYTES = 64 * 2**20  # The server keeps MQTT sessions and retained values in JetStream.


def kept_secret(path: Path) -> str:
    if not path.exists():
        # NATS would read a value that starts with a digit as a number.
        write(path, "s" + secrets.token_hex(24))
    return path.read_text()


def write(path: Path, text: str) -> None:
    """Replace the file whole. Anyone may read it: only its own container mounts the folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name("draft")
    draft.write_text(text)
    draft.chmod(0o644)
    draft.replace(path)


def publisher_rooms(listing: str) -> dict[str, str]:
    rooms: dict[str, str] = {}
    for entry in listing.split():
        user, _, room = entry.partition("=")
        if not re.fullmatch(r"[a-z][a-z0-9-]*", user) or not all(room.split("/")):
            sys.exit(f"PUBLISHERS: {entry!r} is not user=room, such as line3=plant2/line3")
        if user in (*ACCOUNT_USERS, *OTHER_SECRETS, *rooms):
            sys.exit(f"PUBLISHERS: the name {user!r} is taken")
        rooms[user] = room
    return rooms


def sparkplug_subjects(room: str, message_types: str) -> list[str]:
    """Those of a room that is everything, a group, or a node."""
    tokens = subject_of(room).replace("%2E", "//").split(".") if room else []
    if len(tokens) > 2:
        return []
    group, node = [*tokens, "*", "*"][:2]
    return [
        f"spBv1//0.{group}.{each}.{node}{'.*' if each[0] == 'D' else ''}"
        for each in message_types.split()
    ]


def publisher_account(user: str, password: str, room: str) -> str:
    """An account of its own, in which any reply subject that the publisher names then stays."""
    tree = subject_of(room)
    tails = (tree, f"{tree}.>") if room else (">",)
    subjects = [
        f"{kind}.{tail}" for kind in ("readings", "predictions", "events") for tail in tails
    ]
    subjects += sparkplug_subjects(room, "NBIRTH NDATA NDEATH DBIRTH DDATA DDEATH")
    imports = {"service": subjects, "stream": sparkplug_subjects(room, "NCMD")}
    permissions = {"publish": subjects, "subscribe": [">"]}
    account = {
        "jetstream": {"max_file": MQTT_STORE_BYTES, "max_mem": 0},
        "users": [{"user": user, "password": password, "permissions": permissions}],
        "imports": [
            {kind: {"account": "COLLECTIVE", "subject": each}}
            for kind, imported in imports.items()
            for each in imported
        ],
    }
    return f"{user}: {json.dumps(account, ensure_ascii=False)}\n"


def make_secrets(folder: Path, rooms: dict[str, str]) -> dict[str, str]:
    made = {
        name: kept_secret(folder / "nats" / "users" / name)
        for name in (*ACCOUNT_USERS, "publisher", *rooms)
    }
    made["token"] = kept_secret(folder / "prometheus" / "token")
    made["grafana"] = kept_secret(folder / "grafana" / "password")
    for container in (*SERVICES, "admin"):
        write(folder / container / "password", made[container])
        write(folder / container / "token", made["token"])
    write(folder / "publisher" / "password", made["publisher"])
    write(
        folder / "nats" / "passwords.env",
        "".join(f"{user.upper()}_PASSWORD={made[user]}\n" for user in ACCOUNT_USERS),
    )
    write(
        folder / "nats" / "publishers.conf",
        "".join(
            publisher_account(user, made[user], room)
            for user, room in {"publisher": "", **rooms}.items()
        ),
    )
    return made


if __name__ == "__main__":
    folder, mqtt_port = Path(sys.argv[1]), os.environ.get("MQTT_PORT")
    made = make_secrets(folder, publisher_rooms(os.environ.get("PUBLISHERS", "")))
    listener = f"mqtt {{ listen: 0.0.0.0:{int(mqtt_port)} }}" if mqtt_port else "# MQTT is off."
    write(folder / "nats" / "mqtt.conf", listener + "\n")
    if sys.argv[2:] == ["show"]:
        for name, secret in made.items():
            if name not in SERVICES:
                print(f"{name:<12} {secret}")
