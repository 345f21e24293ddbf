"""The cores' output depends on the rows alone: not on framing, restarts or row numbers."""

import json
import random
from collections import Counter

import numpy as np
import pytest

from collective_ai.runtime.forecasting.status import FRESH, RowStatus
from collective_ai.runtime.frames.frame import FrameBuilder, RowKind
from collective_ai.runtime.frames.header import ROW_BITS
from collective_ai.runtime.names import series_name
from collective_ai.runtime.settings import Settings
from collective_services.comparator.core import Comparator
from collective_services.predictor.core import Predictor

START = 1_772_409_600.0
STEPS = 700
SETTINGS = Settings.model_validate(
    {
        "limits": {"series_per_partition": 24},
        "rooms": {
            "plant.press": {"mode_from": "product", "settling_seconds": 20, "upper_limit": 400},
            "plant.oven": {
                "timezone": "Europe/Berlin",
                "off_when": [{"field": "power", "equals": False}, {"between": ["02:00", "02:10"]}],
            },
            "plant.*.code": {"type": "state", "invalid_values": 32767},
        },
    }
)
NAMES = [
    series_name(room, event_type)
    for room, event_types in {
        "plant/press": ["force", "strokes", "product"],
        "plant/oven": ["heat", "power", "code"],
        "office": ["load", "bytes", "level", "door"],
    }.items()
    for event_type in event_types
]


def ordinary_value(rng, event_type, step):
    product = step // 90 % 3
    return {
        "force": rng.gauss(100 + 50 * product, 1),
        "strokes": 10.0 * (step % 400),
        "product": "ABC"[product],
        "heat": rng.gauss(200, 2),
        "power": step % 250 < 220,
        "code": float(step // 7 % 2),
        "load": rng.gauss(50 if step < 300 or step > 600 else 90, 1),
        "bytes": 1000.0 * step + rng.random(),
        "level": float(abs(step % 200 - 100) * -1 + 100),
        "door": "open" if step // 5 % 2 else "shut",
    }[event_type]


def odd_row(rng, name, now, step):
    """A row of any kind but a tick, as (name, ts, value, row_kind)."""
    offer = {"command": "propose_model", "version": step // 50, "family": "ar"}
    offer |= {"model": {"weights": [0.5]}, "error": rng.random(), "incumbent_error": 0.7}
    expected = {"predicted_value": 50, "confidence": 0.9, "horizon_seconds": rng.choice([5, 40])}
    expected |= {"predictor": "ab"[step % 2]} | [
        {},
        {"due": now + step % 7 * 9},
        {"lower": 45, "page": False},
        {},
    ][step // 2 % 4]
    target = rng.choice([name, series_name("plant")])
    retirement = {"command": rng.choice(["retire"] + 3 * ["unretire"]), "issued_at": now}
    return rng.choice(
        [
            (name, now, rng.choice([np.nan, np.inf, 32767.0, 1e4, 0.0]), RowKind.NUMBER),
            (name, now, 1.0, RowKind.INVALID),
            (name, now, rng.choice(["fault", [1, 2]]), RowKind.STATE),
            (name, now - 35, 7.0, RowKind.NUMBER),
            (name, now, 0.0, RowKind.STALE),
            (name, now, expected, RowKind.PREDICTION),
            (name, now, offer, RowKind.COMMAND),
            (name, now, {"command": "roll_back", "version": step // 50}, RowKind.COMMAND),
            (target, now, {"command": "accept_level", "until": now}, RowKind.COMMAND),
            (target, now, retirement, RowKind.COMMAND),
        ]
    )


def eventful_log(seed):
    rng, builder, paused_until = random.Random(seed), FrameBuilder(), Counter()
    for step in range(STEPS):
        now, rows = START + 10 * step, []
        for name in NAMES:
            event_type = name.partition("\x1f")[2]
            if rng.random() < 0.003:
                paused_until[name] = step + 25
            if step >= paused_until[name]:
                value = ordinary_value(rng, event_type, step)
                declared = (
                    RowKind.COUNTER if event_type == "bytes" and step > 100 else RowKind.NUMBER
                )
                rows.append((name, now, value, declared if type(value) is float else RowKind.STATE))
            if rng.random() < 0.03:
                rows.append(odd_row(rng, name, now, step))
        if step % 100 < 20:
            rows.append((series_name(f"plant/oven/job{step}", "x"), now, 1.0, RowKind.GAUGE))
        rows += rows[-1:] * (rng.random() < 0.05)
        if rng.random() < 0.2:
            rows.append((series_name(""), now, float(rng.random() < 0.03), RowKind.TICK))
        for index, row in enumerate(rows):
            builder.add(*row, arrival=now, position=step << ROW_BITS | index)
    return builder.build()


def judged(log, cuts, restarts=()):
    predictor, comparator = Predictor(SETTINGS), Comparator(SETTINGS)
    forecasts, events = [], []
    for start, stop in zip([0, *cuts], [*cuts, len(log)], strict=True):
        if start in restarts:
            predictor = Predictor(SETTINGS, predictor.save())
            comparator = Comparator(SETTINGS, comparator.save())
        stepped = predictor.step(log.select(slice(start, stop)))
        forecasts.append(stepped.forecasts)
        events += comparator.step(stepped)
    return np.concatenate(forecasts), events


@pytest.mark.parametrize("seed", range(3))
def test_output_is_the_same_however_rows_are_framed_and_across_restarts(seed):
    log, rng = eventful_log(seed), random.Random(seed)
    forecasts, events = judged(log, [])
    for count in (7, len(log) // 4):
        cuts = sorted(rng.sample(range(1, len(log)), count))
        cut_forecasts, cut_events = judged(log, cuts, set(rng.sample(cuts, min(count, 30))))
        for field in forecasts.dtype.names:
            np.testing.assert_array_equal(cut_forecasts[field], forecasts[field], field)
        assert cut_events == events


def test_that_log_reaches_every_path_and_gives_plain_json():
    forecasts, events = judged(eventful_log(0), [])
    assert json.loads(json.dumps(events, allow_nan=False)) == events
    assert set(forecasts["status"].tolist()) == set(RowStatus)
    assert (forecasts["flags"] & FRESH).any() and forecasts["mode"].max() > 1
    assert {event["type"] for event in events} == {
        *("gap", "departure", "retired", "notice", "outcomes", "progress")
    }
    gaps = [event["gap"] for event in events if event["type"] == "gap"]
    assert {gap["kind"] for gap in gaps} >= {"deviation", "mismatch", "silent", "invalid", "limit"}
    assert len({gap["gap_id"] for gap in gaps}) == len(gaps)
    assert sorted(events, key=lambda event: event["position"]) == events
    assert max(event["totals"]["evicted"] for event in events if event["type"] == "progress") > 0
