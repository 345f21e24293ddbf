"""The predictor's state."""

from typing import Any

import numpy as np

from collective_ai.runtime.state.migrations import changes


def _zeros(**fields: Any) -> Any:
    return np.zeros((), list(fields.items()))


def _window(blocks: int) -> Any:
    return _zeros(
        base="f8", end_ts="f8", total="f8", readings="u4", slope="f4", means=f"{blocks}f4"
    ).dtype


def _move_cadence(state: Any) -> None:
    """The forecaster's estimate stands until the first few steps have been seen again."""
    if "column/forecaster" in state:
        cadence = changes.part(state, "column/preprocessor")["cadence"]
        cadence["seconds"] = changes.part(state, "column/forecaster")["interval"]


def _start_traits(state: Any) -> None:
    """Empty traits stand for a count, whose Poisson band is far too wide for anything else.

    So a series that has had fractions, or much less noise than counts have, starts from one reading
    that says so. A counter's amount is its rise over one step.
    """
    if "column/forecaster" not in state:
        return
    states, forecaster = (
        changes.part(state, f"column/{name}") for name in ("preprocessor", "forecaster")
    )
    counter, traits, step = states["counter"], states["traits"], states["cadence"]["seconds"]
    seconds = np.where(counter["is_counter"] & (step > 0), step, 1.0)
    usual = (forecaster["origin"] + forecaster["experts"]["plain"]["slow"]) * seconds
    noise = forecaster["band"]["noise"].astype("f8") * seconds
    is_whole = ~counter["fractional"] & (counter["base_value"] == np.floor(counter["base_value"]))
    is_calm = (forecaster["readings"] >= 30) & (usual >= 1) & (noise**2 < usual / 8)
    is_known = (forecaster["readings"] > 0) & (is_calm | ~is_whole | (usual < -1))
    rise = np.where(is_whole, usual.round(), usual)
    amount = np.where(counter["is_counter"], rise, counter["base_value"])
    first = dict.fromkeys(("latest", "mean", "low", "high"), amount)
    for name, value in (first | {"readings": 1, "pairs": 8, "excess_dispersion": -1}).items():
        traits[name] = np.where(is_known, value, 0).astype(traits[name].dtype)
    states["amount_scale"] = (1 / seconds).astype("f4")


_CADENCE = _zeros(
    value_before="f8",
    seconds="f4",
    step="f4",
    steady_share="f4",
    steps="u1",
    other_steps="u1",
    has_repeated="?",
    has_third_value="?",
)
_TRAITS = _zeros(
    **dict.fromkeys(("latest", "mean", "low", "high"), "f8"),
    **dict.fromkeys(
        ("spread", "mean_step", "middle_share", "resolution", "excess_dispersion"), "f4"
    ),
    **dict.fromkeys(("pairs", "changes", "smallest_steps", "jumps", "bound_visits"), "u1"),
    readings="u2",
)
_GROWTH = _zeros(slope="f4", seconds="f4", is_usual="?", daily=_window(20), weekly=_window(28))

_LAG_RUN = _zeros(since="f8", lag="f8", messages="u4").dtype
_CLOCK = _zeros(
    **dict.fromkeys(
        ("correction", "timestamp", "arrival", "steady_lag", "late_ts", "late_arrival"), "f8"
    ),
    ahead_since="f8",
    lag_run=_LAG_RUN,
    late_lag_run=_LAG_RUN,
    jumps="u1",
)


def _start_clocks(states: Any) -> None:
    """A series whose last reading came promptly has been heard live."""
    ts, arrival, clock, history = (states[key] for key in ("ts", "arrival", "clock", "history"))
    clock["timestamp"], clock["arrival"] = ts.copy(), arrival.copy()
    history["first_ts"], history["is_uploaded"] = ts.copy(), states["started"].copy()
    history["until_ts"] = np.where(arrival - ts <= 600, ts, 0.0)


def _start_keeping_forwarded(state: dict[str, Any]) -> None:
    if "handoff/held" in state:  # Only a deployment with peers has it.
        state["handoff/forwarded"] = b"{}"


CHANGES: list[changes.Change] = [
    changes.add("column/life.has_ended", np.False_),
    changes.rename("handover/held", "handoff/held"),
    changes.rename("handover/taken", "handoff/parcels"),
    changes.edit("", _start_keeping_forwarded),
    changes.rename("column/intake", "column/preprocessor"),
    *(
        changes.rename(f"column/{column}.{old}", new)
        for column in ("model", "previous_model")
        for old, new in (
            ("doubt", "penalty"),
            ("discredit", "probation"),
            ("rival_loss", "online_loss"),
        )
    ),
    changes.add("column/preprocessor.cadence", _CADENCE),
    changes.add("column/preprocessor.traits", _TRAITS),
    changes.add(
        "column/preprocessor.angle", _zeros(turn="f4", centre="f4", unwrapped="f4", wraps="u1")
    ),
    changes.add("column/preprocessor.nature", np.uint8(0)),
    changes.add("column/preprocessor.is_by_exception", np.False_),
    changes.add("column/preprocessor.is_flagged", np.False_),
    changes.add("column/preprocessor.amount_scale", np.float32(1)),
    changes.add("column/preprocessor.is_state", lambda states: states["counter"]["readings"] == 0),
    changes.add("column/preprocessor.counter.readings_at_drop", np.uint32(0)),
    changes.add("column/preprocessor.counter.mean_rise", np.float32(0)),
    changes.add(
        "column/preprocessor.counter.rises_since_fall",
        lambda counters: counters["rises"].clip(max=24).astype("u1"),
    ),
    changes.edit("", _move_cadence),
    changes.edit("", _start_traits),
    *(changes.drop(f"column/forecaster.{name}") for name in ("interval", "step_ts", "late_step")),
    changes.drop("column/forecaster.first_readings.steps"),
    changes.drop("column/machine.step_seconds"),
    changes.add("column/forecaster.growth", _GROWTH),
    changes.add_column("name_hint", _zeros(hint="u1", is_set="?")),
    changes.add("column/preprocessor.clock", _CLOCK),
    changes.add(
        "column/preprocessor.history", _zeros(first_ts="f8", until_ts="f8", is_uploaded="?")
    ),
    changes.edit("column/preprocessor", _start_clocks),
    *(changes.add(f"column/preprocessor.late_{field}", np.float64(0)) for field in ("ts", "value")),
    *(
        changes.add(f"column/machine.past_{field}", np.float64(0))
        for field in ("value", "from_ts", "until_ts")
    ),
    changes.add_column("labels", np.zeros((), [("code", "u8")])),
    changes.add("label_texts", b"[]"),
]
