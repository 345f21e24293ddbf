"""The tables of an export: their columns, and batches of their rows."""

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import orjson
from numpy.typing import NDArray

from collective_ai.runtime.arrays import Floats, Records
from collective_ai.runtime.protocol.export import Page

TableName: TypeAlias = Literal["readings", "forecasts", "gaps", "incidents"]
# A `mixed` column holds numbers and states. A batch has its states apart, as `<name>_text`.
Kind: TypeAlias = Literal["time", "number", "count", "flag", "text", "mixed"]
Columns: TypeAlias = Mapping[str, Kind]

_SERIES: Columns = {"ts": "time", "room": "text", "event_type": "text"}
_BAND: Columns = {"lower": "number", "upper": "number"}
COLUMNS: dict[TableName, Columns] = {
    "readings": {**_SERIES, "value": "mixed", "unit": "text", "quality": "text"},
    "forecasts": {**_SERIES, "actual": "number", "predicted": "number", **_BAND, "unit": "text"},
    "gaps": {
        **_SERIES,
        "kind": "text",
        "severity": "text",
        "actual": "mixed",
        "predicted": "mixed",
        **_BAND,
        **dict.fromkeys(("delta", "confidence", "focus_score", "seconds_left"), "number"),
        "gap_id": "text",
    },
    "incidents": {
        **dict.fromkeys(("opened", "paged", "closed"), "time"),
        **dict.fromkeys(("room", "headline", "state", "outcome", "severity", "priority"), "text"),
        "verdict": "text",
        **dict.fromkeys(("acknowledged", "silenced"), "flag"),
        **dict.fromkeys(("member_count", "gap_count"), "count"),
        "nearness": "number",
        **dict.fromkeys(("why", "story", "storm_id", "incident_id"), "text"),
    },
}
DISPLAY_COLUMNS: Columns = {
    "display_name": "text",
    "display_value": "number",
    "display_unit": "text",
}


class Texts(NamedTuple):
    """A column of text: row `n` is `texts[codes[n]]`."""

    codes: NDArray[np.integer]
    texts: Sequence[str | None]


Batch: TypeAlias = dict[str, Floats | Texts]  # NaN is an empty cell
# From a series' room, event type and unit to its display name, scale and display unit.
Displayer: TypeAlias = Callable[[str, str, str | None], tuple[str, float, str | None]]


def length_of(batch: Batch) -> int:
    first = next(iter(batch.values()))
    return len(first.codes if isinstance(first, Texts) else first)


def sliced(batch: Batch, rows: slice) -> Batch:
    return {
        name: Texts(column.codes[rows], column.texts) if isinstance(column, Texts) else column[rows]
        for name, column in batch.items()
    }


def readings_batch(page: Page, rows: Records, display: Displayer | None = None) -> Batch:
    series, values, is_state = rows["series"], rows["value"], rows["is_state"]
    is_text = is_state | ~np.isfinite(values)
    # As bits, NaN equals itself.
    distinct, places = np.unique(values[is_text].view(np.int64), return_inverse=True)
    codes = np.zeros(len(rows), np.int32)
    codes[is_text] = places + 1
    texts = [_text_of(value, page["states"]) for value in distinct.view(np.float64).tolist()]
    numbers = np.where(is_text, np.nan, values)
    batch: Batch = _series_columns(page, rows) | {
        "value": numbers,
        "value_text": Texts(codes, [None, *texts]),
        "unit": Texts(series, [unit for _, _, unit, _ in page["series"]]),
        "quality": Texts(rows["is_invalid"].astype(np.int8), ["good", "bad"]),
    }
    if display:
        names, scales, units = zip(*(display(*each[:3]) for each in page["series"]), strict=True)
        batch["display_value"] = _scaled(numbers, np.array(scales)[series])
        batch |= {"display_name": Texts(series, names), "display_unit": Texts(series, units)}
    return batch


def forecasts_batch(page: Page, rows: Records) -> Batch:
    units = [each for *_, unit, _ in page["series"] for each in (unit, f"{unit or '1'}/s")]
    numbers: Batch = {name: rows[name] for name in ("actual", "predicted", "lower", "upper")}
    codes = 2 * rows["series"] + rows["is_rate"]
    return _series_columns(page, rows) | numbers | {"unit": Texts(codes, units)}


def messages_batch(columns: Columns, messages: Sequence[Mapping[str, Any]]) -> Batch:
    """Gaps or incidents, as they are published."""
    batch: Batch = {}
    for name, kind in columns.items():
        cells = [message.get(name) for message in messages]
        if kind == "text":
            batch[name] = Texts(np.arange(len(cells)), cells)
            continue
        if kind == "time":
            cells = [cell and epoch_of_iso(cell) for cell in cells]
        if kind == "mixed":
            texts = [_state_text(cell) for cell in cells]
            batch[f"{name}_text"] = Texts(np.arange(len(cells)), texts)
            cells = [
                cell if text is None else None for cell, text in zip(cells, texts, strict=True)
            ]
        batch[name] = np.array(cells, float)
    return batch


def epoch_of_iso(text: str) -> float:
    return dt.datetime.fromisoformat(text).timestamp()


def _series_columns(page: Page, rows: Records) -> Batch:
    return {
        "ts": rows["ts"],
        "room": Texts(rows["series"], [each[0] for each in page["series"]]),
        "event_type": Texts(rows["series"], [each[1] for each in page["series"]]),
    }


def _scaled(numbers: Floats, scales: Floats) -> Floats:
    """612 × 0.1 is 61.200000000000003, but 612 / 10 is 61.2."""
    return np.where(scales < 1, numbers / (1 / scales), numbers * scales)


def _text_of(value: float, states: dict[str, str]) -> str | None:
    if np.isfinite(value):
        return states.get(str(int(value)))
    return "NaN" if np.isnan(value) else str(value)


def _state_text(value: object) -> str | None:
    if isinstance(value, bool | list | dict):
        return orjson.dumps(value).decode()
    return value if isinstance(value, str) else None
