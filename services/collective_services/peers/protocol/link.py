"""The subjects on which peers meet, and NATS configuration that lets nothing else cross.

Each pair of peers has a leaf connection and an account of its own. That account is given one
subject in each direction, so neither side depends on the other's configuration, and no third
peer relays or sees the pair's traffic.
"""

import json
from typing import NamedTuple

# The deployment's subject prefix is left out, since two peers need not have the same one.
ROOT = "collective.peers"
SITE_ACCOUNT = "SITE"


class LeafLink(NamedTuple):
    """A leaf connection to one peer. With a `url` this side dials; without, it is dialled."""

    peer: str
    password: str
    url: str | None = None  # host:port


def link_subject(to: str, sender: str) -> str:
    return f"{ROOT}.{to}.{sender}"


def leaf_configuration(name: str, links: list[LeafLink], listen: str) -> str:
    """For a nats-server on this machine. A client without credentials joins SITE_ACCOUNT."""
    site = {
        "jetstream": "enabled",
        "users": [{"user": "site"}],
        "exports": [_export(link.peer, name, _account(link)) for link in links],
        "imports": [_import(name, link.peer, _account(link)) for link in links],
    }
    accounts = {SITE_ACCOUNT: site} | {
        _account(link): {
            "exports": [_export(name, link.peer, SITE_ACCOUNT)],
            "imports": [_import(link.peer, name, SITE_ACCOUNT)],
        }
        for link in links
    }
    leafnodes: dict[str, object] = {
        "remotes": [
            {"url": f"nats-leaf://{name}:{link.password}@{link.url}", "account": _account(link)}
            for link in links
            if link.url
        ]
    }
    if users := [
        {"user": link.peer, "password": link.password, "account": _account(link)}
        for link in links
        if not link.url
    ]:
        leafnodes |= {"listen": listen, "authorization": {"users": users}}
    blocks = {"accounts": accounts, "no_auth_user": "site", "leafnodes": leafnodes}
    return "".join(f"{key}: {json.dumps(block, indent=2)}\n" for key, block in blocks.items())


def _account(link: LeafLink) -> str:
    return f"LINK_{link.peer}"


def _export(to: str, sender: str, account: str) -> dict[str, object]:
    return {"stream": link_subject(to, sender), "accounts": [account]}


def _import(to: str, sender: str, account: str) -> dict[str, object]:
    return {"stream": {"account": account, "subject": link_subject(to, sender)}}
