"""The small site whose stored state stands for each format, and where that state is kept."""

import tarfile
from pathlib import Path

import numpy as np

from collective_services.peers.protocol.link import LeafLink, leaf_configuration
from collective_services.tools.local.nats_config import FILE_STORE_BYTES
from tests.harness.system import NatsServer, free_ports

FORMATS = Path(__file__).parent / "formats"
START, STEP_SECONDS = 1_704_067_200, 10
READINGS = 400  # of each series but the tank's, before the backup
CYCLE = 37
TANK = {"room": "plant/tank", "event_type": "level"}
TANK_READINGS = 1500
LEVELS = 20 * (np.arange(1600) % CYCLE / CYCLE) + np.random.default_rng(0).normal(0, 0.3, 1600)
LEVELS = LEVELS.round(2).tolist()
ACKNOWLEDGEMENT = {"by": "ada", "comment": "on my way"}
SPIKE = 5000.0
#: Each of these rooms has a spike that waits in that log of the data folder.
UNREAD = {"PREDICTED_0": "yard/a", "FRAMES_0": "yard/b", "READINGS": "yard/c"}
#: A command to retire each of these rooms waits there too.
UNREAD_COMMANDS = {"FRAMES_0": "yard/d", "READINGS": "yard/e"}
HANDED_OVER = "plant/annex"

_CONFIG = """
partitions = {partitions}
[rooms.">"]
silent_after_seconds = "never"
[rooms."works.press"]
mode_from = "product"
settling_seconds = 0
[peers]
name = "{name}"
key_file = "{folder}/{name}.key"
hello_seconds = 0.5
[peers.known.{other}]
public_key = "{public_key}"
share = ["plant"]
take_rooms = ["plant"]
"""


def config(folder, name="north", partitions=1):
    """A site's settings, given a folder with its key and the other's public key."""
    other = {"north": "south", "south": "north"}[name]
    public_key = (folder / f"{other}.pub").read_text()
    return _CONFIG.format(
        folder=folder, name=name, other=other, public_key=public_key, partitions=partitions
    )


def server(data, name="north", address=None, program=None):
    """A site's nats-server. South dials north, which listens at `address`."""
    address = address or f"127.0.0.1:{free_ports()}"
    link = LeafLink("south", "pw", None) if name == "north" else LeafLink("north", "pw", address)
    store = f'store_dir: "{data}", max_file_store: {FILE_STORE_BYTES}, domain: {name}'
    more = f"jetstream {{ {store} }}\n{leaf_configuration(name, [link], address)}"
    return NatsServer(data, more, program=program)


def archive_of(stored_format):
    return FORMATS / f"{stored_format}.tar.xz"


def unpack_site(stored_format, folder):
    """Gives `folder` the site's keys, its `data` folder and its `backup`."""
    with tarfile.open(archive_of(stored_format)) as archive:
        archive.extractall(folder, filter="data")
    return folder


def message(room, columns, first=0):
    """The subject and payload for columns of values that begin at step `first`."""
    rows = [
        dict(zip(columns, values, strict=True), ts=START + STEP_SECONDS * step)
        for step, values in enumerate(zip(*columns.values(), strict=True), first)
    ]
    return "readings." + room.replace("/", "."), rows


def steady(count, level=60, seed=1):
    return (level + np.random.default_rng(seed).normal(0, 0.3, count)).round(2).tolist()


def faulty(count):
    return steady(count - 20) + steady(20, level=95)


def press(count):
    """Two products, each with its own normal force."""
    products = ["ab"[step // 50 % 2] for step in range(count)]
    forces = [f + 100 * (p == "b") for f, p in zip(steady(count), products, strict=True)]
    return {"product": products, "force": forces}


def fan(count):
    """Three series that follow one load, and so form a coalition."""
    random = np.random.default_rng(2)
    load = random.normal(0, 1, 1000)
    gains = {"amps": 2, "flow": 5, "speed": 9}
    return {
        name: (gain * (20 + load + random.normal(0, 0.03, 1000)))[:count].round(3).tolist()
        for name, gain in gains.items()
    }


def history():
    """What the site has been sent by the time of its backup."""
    quiet_rooms = [*UNREAD.values(), *UNREAD_COMMANDS.values()]
    door = ["open" if step % 10 < 3 else "shut" for step in range(READINGS - 1)] + ["jammed"]
    return [
        message(TANK["room"], {"level": LEVELS[:TANK_READINGS]}),
        message("works/fan", fan(READINGS)),
        message("works/press", press(READINGS)),
        message("gate", {"door": door}),
        message("pumps", {"temperature": faulty(READINGS)}),
        message("boiler", {"pressure": faulty(READINGS)}),
        message("muted", {"flow": steady(READINGS)}),
        message("oven", {"heat": steady(READINGS)}),
        *(message(room, {"flow": steady(READINGS)}) for room in quiet_rooms),
    ]


def count_readings(messages):
    return sum(len(row) - 1 for _, rows in messages for row in rows)
