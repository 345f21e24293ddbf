"""Several demo sites on one machine, each with its own nats-server, joined by leaf nodes."""

import json
import secrets
from pathlib import Path
from typing import NamedTuple

from collective_ai.runtime.settings import Settings
from collective_services.peers.io.keys import create_key, load_key
from collective_services.peers.protocol.envelope import public_hex
from collective_services.peers.protocol.link import LeafLink, leaf_configuration
from collective_services.tools.local.system import LocalSystem

PORTS_PER_SITE = 10
LEAF_PORT_OFFSET = 6  # after the five services and the nats-server
SHARED_ROOM = "plant1"  # the shop is not shared


class DemoSite(NamedTuple):
    name: str
    meter_days: float  # how long its meters have been running


# One old site, one new enough to need help, and some too new to judge an offer themselves.
SITES = (
    DemoSite("north", 21),
    DemoSite("south", 2),
    *(DemoSite(n, 0.05) for n in ("west", "east", "harbour")),
)


def peer_systems(
    count: int, settings: Settings, config: Path | None, data: Path
) -> list[LocalSystem]:
    """Every pair is linked: the later site dials the earlier one."""
    first_port = settings.http.port
    ports = {site.name: first_port + PORTS_PER_SITE * n for n, site in enumerate(SITES[:count])}
    keys = {name: _public_key(data / name / "peer.key") for name in ports}
    password, systems = secrets.token_hex(16), []
    for name, port in ports.items():
        folder, others = data / name, [other for other in ports if other != name]
        own_config = folder / "collective.toml"
        own_config.write_text(
            (config.read_text() if config else "")
            + _peers_section(name, folder / "peer.key", {other: keys[other] for other in others})
        )
        links = [
            LeafLink(other, password, _leaf_address(ports[other]) if ports[other] < port else None)
            for other in others
        ]
        own = Settings.load(own_config, http__port=port, learner__refit=settings.learner.refit)
        leaves = leaf_configuration(name, links, _leaf_address(port))
        systems.append(LocalSystem(own, own_config, folder, leaves))
    return systems


def _public_key(path: Path) -> str:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return public_hex(load_key(path) if path.exists() else create_key(path))


def _leaf_address(port: int) -> str:
    return f"127.0.0.1:{port + LEAF_PORT_OFFSET}"


def _peers_section(name: str, key_file: Path, known: dict[str, str]) -> str:
    path = json.dumps(str(key_file.resolve()), ensure_ascii=False)
    lines = ["", "[peers]", f'name = "{name}"', f"key_file = {path}", "hello_seconds = 2"]
    for other, key in known.items():
        lines += [f"[peers.known.{other}]", f'public_key = "{key}"']
        lines += [f'share = ["{SHARED_ROOM}"]', f'take_rooms = ["{SHARED_ROOM}"]']
    return "\n".join(lines) + "\n"
