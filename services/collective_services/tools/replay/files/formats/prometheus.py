"""A saved answer of Prometheus' query API. Its series are named as the server's own would be."""

import re
from pathlib import Path

import numpy as np
import orjson

from collective_ai.runtime.settings import Settings
from collective_services.sensor.limits import EARLIEST_TS
from collective_services.tools.replay.files.formats.unpacking import encoding_of
from collective_services.tools.replay.io.prometheus import Converter
from collective_services.tools.replay.io.prometheus_api import Page
from collective_services.tools.replay.recording import Recording, RecordingError

_HEAD_CHARS = 4096
_ANSWER = re.compile(r'"(resultType|errorType)"\s*:|"result"\s*:\s*\[\s*\{\s*"metric"\s*:\s*\{')


def is_answer(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_HEAD_CHARS).replace(b"\0", b"").decode("latin-1")
    # JSON Lines may have such keys too, and then has a second object on a line of its own.
    return bool(_ANSWER.search(head)) and not re.search(r"\}\s*\n\{", head)


def read_answer(path: Path, name: str, room: str, settings: Settings) -> Recording:
    try:
        page = _page(orjson.loads(path.read_text(encoding_of(path)).removeprefix("\ufeff")))
    except RecordingError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise RecordingError(f"this answer of Prometheus is damaged: {error}") from error
    notes: list[str] = []
    frame = Converter(settings, {}, room, notes).frame_of(page)
    if not len(frame):
        raise RecordingError(notes[0] if notes else "this answer of Prometheus has no readings")
    if frame.ts[0] < EARLIEST_TS:
        raise RecordingError(f"the time {frame.ts[0]:g} is not in epoch seconds after 1970")
    return Recording(name, room, float(frame.ts[0]), float(frame.ts[-1]), iter([frame]), notes)


def _page(answer: object) -> Page:
    match answer:
        case {"error": cause}:
            raise RecordingError(f"the file holds an error from Prometheus: {cause}")
        case {"data": {"result": [*result]}} | {"result": [*result]}:
            # An instant query has one `value`. A native histogram has neither, and is left out.
            return [
                (
                    _labels(each["metric"]),
                    np.array(samples, object).astype(np.float64).reshape(-1, 2),
                )
                for each in result
                if (samples := each["values"] if "values" in each else dict(each).get("value"))
            ]
    raise ValueError("it has no `result`")


def _labels(metric: dict[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in dict(metric).items() if value is not None}
