"""Focus's state."""

from typing import Any

from collective_ai.runtime.state.migrations import changes

_INCIDENTS, _MEMBERS = "incidents/*.*", "incidents/*.*.members.*"
_MATURE_READINGS = 100_000
_NO_NEAR_MISSES = {"total": 0.0, "since": 0.0, "time": 0.0, "cluster": 0.0, "cluster_nearest": 0.0}
_OPEN_SHAPE_READINGS = 30.0  # What was marked as expected while open had no length.
_ALERT_FIELDS: dict[str, Any] = {"delivery": {}, "labels": {}, "runbook_url": None}


def _precedents(routines: list[Any]) -> list[Any]:
    """Only the times of earlier departures were kept, so they are precedents for nothing."""
    shape = {"family": "value", "swing": 0.0, "readings": 0.0, "paged": False}
    return [[name, [{"time": time, **shape} for time in times]] for name, times in routines]


def _evidence(incident: dict[str, Any]) -> dict[str, Any]:
    """The old terms have no counterpart. An open incident is weighed anew at its next news."""
    zeros = (
        "strength",
        "by_size",
        "witnesses",
        "best_witness",
        "company",
        "extent",
        "wait_seconds",
        "value",
        "threshold",
    )
    return dict.fromkeys(zeros, 0.0) | {
        "is_lasting": False,
        "is_waiting": False,
        "is_over_budget": False,
        "discount": None,
        "priority": "normal",
        "off_until": incident["last_time"],
        "ground": "request" if incident["requested"] else "size" if incident["withheld"] else None,
    }


def _timeliness(incident: dict[str, Any]) -> str:
    cadence_seconds = incident["members"][incident["lead"]]["cadence_seconds"]
    is_prompt = incident["last_arrival"] - incident["last_time"] <= max(600, 2 * cadence_seconds)
    return "live" if is_prompt or incident["alerted_arrival"] is not None else "backfill"


def _old_band(member: dict[str, Any]) -> list[float]:
    band = [member["lower"], member["upper"]]
    return band if member["kind"] == "deviation" and None not in band else []


CHANGES: list[changes.Change] = [
    changes.rename("book", "next_serial"),
    changes.rename("fleet", "progress"),
    changes.rename("trails", "neighbourhoods"),
    changes.add("incidents/*.*.members.*.seconds_left", None),
    changes.add("incidents/*.*.members.*.predictor", None),
    changes.add(f"{_MEMBERS}.span", None),
    changes.add(f"{_MEMBERS}.was_accepted", False),
    changes.add(f"{_MEMBERS}.given_name", None),
    changes.add(f"{_MEMBERS}.given_room_name", None),
    changes.add(f"{_MEMBERS}.scale", 1.0),
    changes.add(f"{_INCIDENTS}.back_time", None),
    changes.rename("routines", "precedents"),
    changes.convert("precedents", _precedents),
    changes.add("verdicts", []),
    changes.add("doubtful_pages", []),
    changes.add("budget", {"high": _NO_NEAR_MISSES, "others": _NO_NEAR_MISSES}),
    changes.add(f"{_INCIDENTS}.evidence", _evidence),
    *(changes.drop(f"{_INCIDENTS}.{name}") for name in ("size", "breadth", "lasting")),
    changes.add(f"{_MEMBERS}.age_readings", lambda member: _MATURE_READINGS * member["trusted"]),
    changes.add(f"{_MEMBERS}.priority", "normal"),
    changes.add(f"{_MEMBERS}.witness", 0.0),
    changes.add(f"{_MEMBERS}.readings_off", 1.0),
    *(changes.drop(f"{_MEMBERS}.{name}") for name in ("is_routine", "trusted", "counted")),
    changes.add("storms", b"{}"),
    changes.add("held_alerts", b"{}"),
    changes.add("reports_sent", b"{}"),
    changes.add(f"{_INCIDENTS}.onsets", lambda _: {}),
    changes.add(f"{_INCIDENTS}.storm_id", None),
    changes.add(f"{_INCIDENTS}.verdict", None),
    changes.add(f"{_INCIDENTS}.peak_delta", 0.0),
    changes.add(f"{_INCIDENTS}.confirmed", True),  # so that its severity does not fall
    changes.add(f"{_MEMBERS}.is_rate", False),
    changes.add(f"{_MEMBERS}.latest_gap_time", lambda member: member["first_time"]),
    changes.add(f"{_MEMBERS}.is_explained", False),
    changes.add("rules.*.verdict", None),
    changes.rename("outbox.dropped", "(dropped)"),
    *(
        changes.add(f"{incident}.{name}", value)
        for incident in (
            _INCIDENTS,
            "outbox.webhook.*.1.incident",
            "outbox.alertmanager.*.1.incident",
        )
        for name, value in _ALERT_FIELDS.items()
    ),
    changes.add(f"{_INCIDENTS}.expected_until", None),
    changes.add(f"{_MEMBERS}.breach_time", None),
    changes.add(f"{_MEMBERS}.old_band", _old_band),
    changes.add("rules.*.shapes.*.is_stuck", False),
    changes.convert(
        "rules.*.shapes.*.readings", lambda n: _OPEN_SHAPE_READINGS if n is None else n
    ),
    changes.add(f"{_INCIDENTS}.timeliness", _timeliness),
    changes.add(f"{_INCIDENTS}.is_late", False),
    changes.add(f"{_MEMBERS}.label_text", ""),
    changes.add(f"{_INCIDENTS}.series_labels", lambda _: {}),
    changes.add(f"{_INCIDENTS}.alert_severity", None),  # so that a firing alert keeps its labels
    changes.add("outbox.webhook.*.1.severity", None),
    changes.add("outbox.alertmanager.*.1.severity", None),
    changes.add("rules.*.match", None),
    changes.add("change_events", b"[]"),
    changes.add("track_records", b"[]"),
    changes.add("rules.*.warning", None),
    changes.add("rules.*.undone_by", None),
    changes.add("audit", b"[]"),
    changes.add("rules.*.priority", None),
    changes.add("rules.*.sensitivity", None),
    changes.add("lessons", b'{"own":[],"borrowed":[]}'),
]
