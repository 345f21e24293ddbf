"""The streams of a deployment, and the shards of work that read them."""

import asyncio
import logging
from dataclasses import dataclass
from typing import Any

import orjson

from collective_ai.runtime.nats.connection import WRONG_LAST_SEQUENCE, Bus, JetStreamError
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.state.migrations import STATE_FORMAT, Incompatible, check_format

log = logging.getLogger(__name__)

SERVICES = ("sensor", "predictor", "comparator", "focus", "learner")
FENCE = "Nats-Expected-Last-Subject-Sequence"


@dataclass(frozen=True)
class Shard:
    """One ordered piece of a service's work, owned by one replica at a time."""

    service: str
    name: str
    stream: str
    follows: bool = False  # if it lags, its log is trimmed past it so as not to fill up
    foreign: bool = False  # the stream is the user's: only ever read
    subject: str | None = None  # the part of a foreign stream to read

    @property
    def id(self) -> str:
        return f"{self.service}.{self.name}"


def state_kind(shard_id: str) -> str:
    """Which migrations a shard's state takes. The peer agent runs in the learner's process."""
    return "peers" if shard_id == "learner.peers" else shard_id.partition(".")[0]


def shards(settings: Settings) -> list[Shard]:
    stream = settings.subjects.stream
    found = [
        Shard("sensor", str(lane), stream("READINGS")) for lane in range(settings.sensor.lanes)
    ]
    found += [
        Shard("sensor", f"source-{source.key}", source.stream, False, True, source.subject)
        for source in settings.sources
        if source.stream
    ]
    for partition in map(str, range(settings.partitions)):
        predicted = stream(f"PREDICTED_{partition}")
        found += [
            Shard("predictor", partition, stream(f"FRAMES_{partition}")),
            Shard("comparator", partition, predicted),
            Shard("learner", partition, predicted, follows=True),
        ]
    found.append(Shard("focus", "0", stream("RESULTS")))
    if settings.peers.enabled:
        found.append(Shard("learner", "peers", stream("RESULTS"), follows=True))
    return found


def streams(settings: Settings, service: str) -> list[dict[str, Any]]:
    """The configuration of each stream that a service writes, and therefore creates."""
    subjects, storage = settings.subjects, settings.storage

    def stream(name: str, captured: list[str], size: int, discard: str, **more: Any) -> Any:
        return {
            "name": subjects.stream(name),
            "subjects": captured,
            "max_bytes": size,
            "discard": discard,
            "storage": "file",
            "num_replicas": settings.nats.replicas,
            **more,
        }

    def logs(name: str, root: str) -> list[Any]:
        size = storage.log_bytes // settings.partitions
        return [
            stream(f"{name}_{n}", [f"{root}.{n}"], size, "new") for n in range(settings.partitions)
        ]

    def public(name: str, root: str) -> Any:
        return stream(name, [f"{root}.>"], storage.public_bytes, "old")

    inputs = [f"{root}.>" for root in (subjects.readings, subjects.predictions, subjects.input)]
    return {
        "any": [
            stream("LEASES", [f"{subjects.leases}.>"], 256 * 2**20, "old", max_msgs_per_subject=1),
            stream("STATE", [f"{subjects.state}.>"], storage.state_bytes, "new"),
        ],
        "sensor": [
            *logs("FRAMES", subjects.frames),
            stream("REJECTS", [f"{subjects.rejects}.>"], storage.rejects_bytes, "old"),
            stream("READINGS", inputs, storage.input_bytes, "new"),
        ],
        "predictor": logs("PREDICTED", subjects.predicted),
        # No size limit: the learners keep to the budget by thinning, which the server cannot do.
        "learner": [
            stream("HISTORY", [f"{subjects.history}.>"], -1, "old", max_msgs_per_subject=1)
        ],
        "focus": [
            stream("RESULTS", [f"{subjects.results}.>"], storage.results_bytes, "new"),
            public("GAPS", subjects.gaps),
            public("INCIDENTS", subjects.incidents),
            public("OUTCOMES", subjects.outcomes),
            public("MODELS", subjects.models),
            public("GROUPINGS", subjects.groupings),
        ],
    }.get(service, [])


async def ensure_streams(bus: Bus, configs: list[dict[str, Any]]) -> None:
    """Create what is missing, and bring sizes and replica counts into line with the settings."""
    for config in configs:
        info = await bus.stream_info(config["name"])
        if info is None:
            await _reserve(bus, "CREATE", config)
        elif not set(info["config"].get("subjects", ())) >= set(config["subjects"]):
            raise Incompatible(
                f"a stream named {config['name']} exists, and is not Collective's: it does not "
                f"capture {', '.join(config['subjects'])}. Remove it, or set a `prefix`."
            )
        elif any(info["config"].get(key) != config[key] for key in ("max_bytes", "num_replicas")):
            await _reserve(bus, "UPDATE", info["config"] | config)


async def _reserve(bus: Bus, verb: str, config: dict[str, Any]) -> None:
    """Waiting does not help a budget that the server cannot hold, so that ends the service."""
    try:
        await bus.api(f"STREAM.{verb}.{config['name']}", config)
    except JetStreamError as error:
        if "insufficient storage" not in str(error):
            raise
        raise Incompatible(
            f"NATS has no room for {config['name']}, which reserves "
            f"{config['max_bytes'] / 2**30:.3g} GiB: lower the budgets in [storage], or raise the "
            "server's or the account's max_file_store"
        ) from error


def layout_record(settings: Settings, verified: bool = True) -> bytes:
    shape = {"partitions": settings.partitions, "sensor.lanes": settings.sensor.lanes}
    return orjson.dumps({"format": STATE_FORMAT, "shape": shape, "verified": verified})


async def read_layout(bus: Bus) -> dict[str, Any] | None:
    stored = await bus.get(bus.subjects.stream("LEASES"), bus.subjects.layout)
    if stored is None:
        return None
    layout: dict[str, Any] = orjson.loads(stored.data)
    check_format(layout["format"], "the stored state")
    return layout


async def check_layout(bus: Bus) -> None:
    """Record the layout of a new deployment, or check that of an old one. Waits out a restore."""
    ours = layout_record(bus.settings)
    while True:
        layout = await read_layout(bus)
        if layout is None:
            try:
                await bus.store(bus.subjects.layout, ours, {FENCE: "0"})
            except JetStreamError as error:
                if error.code != WRONG_LAST_SEQUENCE:
                    raise
            continue
        for setting, value in orjson.loads(ours)["shape"].items():
            if layout["shape"][setting] != value:
                raise Incompatible(
                    f"the stored state has {setting} = {layout['shape'][setting]}, not {value}. "
                    "Change the setting back, or use `collective backup` and `collective restore`."
                )
        if layout["verified"]:
            return
        log.warning("waiting: a restore has not yet verified itself")
        await asyncio.sleep(2)
