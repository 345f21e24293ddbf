"""The health of a whole deployment, from its replicas' heartbeats."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

from collective_ai.runtime.nats.layout import SERVICES, Shard, shards
from collective_ai.runtime.protocol.warnings import summed
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.shards.backlogs import Backlog
from collective_ai.runtime.shards.members import Heartbeat

NEARLY_FULL = 0.8

NatsState: TypeAlias = Literal["ok", "silent", "unreachable"]
_NATS_TROUBLE = {
    "silent": "NATS does not answer, though focus is connected: it may be paused or overloaded",
    "unreachable": "NATS is unreachable: focus has no connection to it",
}


def deployment_status(
    settings: Settings, alive: list[Heartbeat], nats: NatsState, backlogs: Mapping[Shard, Backlog]
) -> dict[str, Any]:
    """Heartbeats come through NATS, so while it is in trouble they are those last heard."""
    alive = sorted(alive, key=lambda beat: (SERVICES.index(beat["name"]), beat["id"]))
    reports = {f"{b['name']}.{name}": report for b in alive for name, report in b["shards"].items()}
    is_storing = all(each.get("storing", True) for each in (*alive, *reports.values()))
    if nats == "ok":
        waiting = [s for s in shards(settings) if not reports.get(s.id, {}).get("working")]
        stopped = [_stopped(name, waiting, backlogs) for name in _services_of(waiting)]
        warnings = [*map(_stopped_warning, stopped), *_reported_warnings(alive, reports)]
    else:
        stopped = []
        warnings = [f"{_NATS_TROUBLE[nats]}. Until it is back, the services cannot be seen"]
    refusals = [each for beat in alive for each in beat.get("refusals", ())]
    return {
        "ready": nats == "ok" and is_storing and not stopped,
        "storing": is_storing,
        "nats": nats,
        "services": [_replica(beat, nats) for beat in alive],
        "stopped": stopped,
        "refusals": sorted(refusals, key=lambda each: each["seconds_ago"]),
        "warnings": list(dict.fromkeys(warnings)),
    }


def _replica(beat: Heartbeat, nats: NatsState) -> dict[str, Any]:
    return {
        **{key: beat[key] for key in ("name", "pid", "url", "id")},
        "ready": nats == "ok" and all(report["working"] for report in beat["shards"].values()),
        "shards": sorted(beat["shards"]),
        "backlog": sum(report["backlog"] for report in beat["shards"].values()),
        "rejected": beat["rejected"],
    }


def _reported_warnings(alive: list[Heartbeat], reports: dict[str, Any]) -> list[str]:
    used = {report["log"]: report["log_used"] for report in reports.values()}
    everyone = (*reports.values(), *alive)
    return [
        *(
            f"{log} is {share:.0%} full; when it is full, its writers are refused"
            for log, share in used.items()
            if share >= NEARLY_FULL
        ),
        *(warning for each in everyone for warning in each["warnings"]),
        *summed(part for each in everyone for part in each.get("counted_warnings", ())),
    ]


def _services_of(waiting: list[Shard]) -> list[str]:
    return [name for name in SERVICES if any(shard.service == name for shard in waiting)]


def _stopped(name: str, waiting: list[Shard], backlogs: Mapping[Shard, Backlog]) -> dict[str, Any]:
    """A service's backlog is in readings where its logs hold frames, and else in messages."""
    own = [shard for shard in waiting if shard.service == name]
    # Shards that read the same log, as the sensor's lanes do, wait for the same messages.
    by_log = {(each.stream, each.subject): backlogs[each] for each in own if each in backlogs}
    framed = [each for each in by_log.values() if each["readings"] is not None]
    readings = sum(each["readings"] or 0 for each in framed)
    messages = sum(each["messages"] for each in by_log.values())
    is_counted = all(each in backlogs for each in own) and all(e["is_counted"] for e in framed)
    return {
        "name": name,
        "shards": [shard.name for shard in own],
        "backlog": (readings if framed else messages) if by_log else None,
        "backlog_unit": "readings" if framed else "messages",
        "is_counted": is_counted,
    }


def _stopped_warning(stopped: dict[str, Any]) -> str:
    ids = ", ".join(f"{stopped['name']}.{name}" for name in stopped["shards"])
    if stopped["backlog"] is None:
        return f"nobody is working on {ids}"
    number = f"{'' if stopped['is_counted'] else 'at least '}{stopped['backlog']:,}"
    return f"nobody is working on {ids}; {stopped['backlog_unit']} waiting: {number}"
