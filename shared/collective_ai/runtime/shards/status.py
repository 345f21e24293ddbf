"""The health of a whole deployment, from its replicas' heartbeats."""

from typing import Any

from collective_ai.runtime.nats.layout import SERVICES, shards
from collective_ai.runtime.protocol.warnings import summed
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.shards.members import Heartbeat

NEARLY_FULL = 0.8


def deployment_status(settings: Settings, alive: list[Heartbeat]) -> dict[str, Any]:
    """`ready`, `storing`, `services` (one per replica) and `warnings`."""
    alive = sorted(alive, key=lambda beat: (SERVICES.index(beat["name"]), beat["id"]))
    reports = {f"{b['name']}.{name}": report for b in alive for name, report in b["shards"].items()}
    waiting = [s.id for s in shards(settings) if not reports.get(s.id, {}).get("working")]
    warnings = [f"nobody is working on {', '.join(waiting)}"] if waiting else []
    used = {report["log"]: report["log_used"] for report in reports.values()}
    warnings += [
        f"{log} is {share:.0%} full; when it is full, its writers are refused"
        for log, share in used.items()
        if share >= NEARLY_FULL
    ]
    warnings += [warning for report in reports.values() for warning in report["warnings"]]
    warnings += summed(
        part for report in reports.values() for part in report.get("counted_warnings", ())
    )
    warnings += [warning for beat in alive for warning in beat["warnings"]]
    services = [
        {
            **{key: beat[key] for key in ("name", "pid", "url", "id")},
            "ready": all(report["working"] for report in beat["shards"].values()),
            "shards": sorted(beat["shards"]),
            "backlog": sum(report["backlog"] for report in beat["shards"].values()),
            "rejected": beat["rejected"],
        }
        for beat in alive
    ]
    is_storing = all(each.get("storing", True) for each in (*alive, *reports.values()))
    return {
        "ready": is_storing and not waiting,
        "storing": is_storing,
        "services": services,
        "warnings": list(dict.fromkeys(warnings)),
    }
