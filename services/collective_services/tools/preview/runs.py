"""Replays a room's history under the rules in force, and again with a tuning."""

import math
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import numpy as np
import orjson

from collective_ai.runtime.arrays import Records
from collective_ai.runtime.frames.frame import Frame, RowKind, literal_code
from collective_ai.runtime.live_rooms import LiveRooms, decode_rooms
from collective_ai.runtime.names import series_name
from collective_ai.runtime.protocol.commands import Tune
from collective_ai.runtime.protocol.events import GapEvent
from collective_ai.runtime.protocol.export import Page
from collective_ai.runtime.protocol.preview import Difference, Finding, PreviewRequest
from collective_ai.runtime.settings import Settings
from collective_services.tools.preview.difference import Found, difference
from collective_services.tools.replay.loop import Loop, LoopStep

# A series' gaps that are no more than this many readings apart are one gap, found sooner or later.
SAME_GAP_READINGS = 5
_BOOLEANS = {"true": True, "false": False}


class PreviewJob(PreviewRequest):
    settings: dict[str, Any]  # the sections that judge
    label_texts: dict[str, str]  # by series name


def compare_runs(job: PreviewJob, page: Page, rows: Records) -> dict[str, Difference]:
    """The differences in `pages` and in `gaps`."""
    in_force = _settings(job, job["tunings"])
    series = [
        (room, event_type, job["label_texts"].get(series_name(room, event_type), ""))
        for room, event_type, *_ in page["series"]
    ]
    own = Counter[str](in_force.rooms_for(*each).priority for each in series)
    others = Counter(job["series_by_priority"]) - own
    (pages, gaps), (new_pages, new_gaps) = (
        _run(settings, _frame(in_force, series, page, rows), others)
        for settings in (in_force, _settings(job, [*job["tunings"], job["change"]]))
    )
    return {"pages": difference(pages, new_pages), "gaps": difference(gaps, new_gaps)}


def _settings(job: PreviewJob, tunings: list[Tune]) -> Settings:
    rooms = LiveRooms(Settings(**job["settings"], rooms=decode_rooms(job["rooms"])), None)
    for tuning in tunings:
        rooms.tune(tuning)
    return rooms.settings


def _frame(
    settings: Settings, series: list[tuple[str, str, str]], page: Page, rows: Records
) -> Frame:
    """In time order. At one time, the fields that say how the others are judged go first."""
    is_plain = np.array([name not in settings.rooms_for(r).control_fields for r, name, _ in series])
    rows = rows[np.lexsort((is_plain[rows["series"]], rows["ts"]))]
    is_counter = np.array([each[3] for each in page["series"]])[rows["series"]]
    kinds = np.select(
        [rows["is_invalid"], rows["is_state"], is_counter],
        [RowKind.INVALID, RowKind.STATE, RowKind.COUNTER],
        RowKind.NUMBER,
    )
    names = [series_name(room, event_type) for room, event_type, _ in series]
    frame = Frame.of(names, rows["series"], rows["ts"], rows["value"], row_kind=kinds)
    for code in np.unique(frame.value[kinds == RowKind.STATE]).tolist():
        frame.literals[code] = _state(code, page["states"])
    frame.set_units([each[2] for each in page["series"]], frame.series)
    frame.set_labels([label_text for *_, label_text in series], frame.series)
    return frame


def _state(code: float, texts: dict[str, str]) -> object:
    """History has a state's hash and, unless it is forgotten, its text."""
    text = texts.get(str(int(code)), "(forgotten)")
    return text if literal_code(text) == code else _BOOLEANS.get(text, text)


def _run(settings: Settings, frame: Frame, others: Counter[str]) -> tuple[list[Found], list[Found]]:
    loop, gaps, incidents = Loop(settings), [], {}
    loop.focus.progress.series_elsewhere = others
    for step in _steps(loop, frame):
        gaps += [_found_gap(event) for event in step.events if event["type"] == "gap"]
        for each in step.publications:
            if each.stream == "INCIDENTS" and (message := orjson.loads(each.payload))["paged"]:
                incidents[message["incident_id"]] = _found_page(message)
    return list(incidents.values()), gaps


def _steps(loop: Loop, frame: Frame) -> Iterator[LoopStep]:
    yield from loop.feed(frame)
    yield loop.tick(float(frame.arrival[-1]))


def _found_gap(event: GapEvent) -> Found:
    gap, time = event["gap"], event["time"]
    room, event_type = gap["room"], gap["event_type"]
    finding = Finding(
        ts=gap["ts"], room=room, event_type=event_type, what=gap["kind"], severity=gap["severity"]
    )
    end = time + SAME_GAP_READINGS * (event["cadence_seconds"] or 0)
    return Found(time, end, time, (series_name(room, event_type),), finding)


def _found_page(incident: dict[str, Any]) -> Found:
    opened, closed, paged = (
        datetime.fromisoformat(incident[key]).timestamp() if incident[key] else math.inf
        for key in ("opened", "closed", "paged")
    )
    finding = Finding(
        ts=incident["paged"],
        room=incident["room"],
        event_type=None,
        what=incident["headline"],
        severity=incident["severity"],
    )
    series = sorted(series_name(each["room"], each["event_type"]) for each in incident["members"])
    return Found(opened, closed, paged, tuple(series), finding)
