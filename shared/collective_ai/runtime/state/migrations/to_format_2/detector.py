"""The detector's state. What it had learned carries over, so it goes on judging at once.

Format 1 had no hourly table, cycles or precedents. They start empty, and fill as in a young series.
"""

from typing import Any

import numpy as np

from collective_ai.runtime.state.migrations import changes

#: Each statistic's place in format 1. The held offset, which is new, starts from the plain one.
_SOURCES = [0, 1, 2, 2, 3, 4, 5, 6, 7]
_SHARES = np.array([0.15, 0.15, 0.1, 0.25, 1.0, 0.5, 0.25, 0.5, 0.5])  # of its record in its unit
_RATES = np.array([1, 1, 1 / 4, 1 / 4, 1, 1 / 16, 1 / 16, 1 / 16, 1 / 64])
#: The last two statistics measured errors and now measure steps, so they are learned anew.
_IS_KEPT = np.arange(9) < 7
_VOLATILITY = 2


def _fields(kind: str, names: str, *shape: int) -> list[Any]:
    return [(name, kind, shape) for name in names.split()]


_TABLE = [("centre", "f8"), ("means", "f4", 48)]
_EXCURSION = [("start", "i4"), ("size", "f4"), *_fields("u2", "minutes held_share")]
_ORIGIN = [
    *_fields("f8", "since level"),
    *_fields("f4", "distance mean_distance near_distance tolerance shift noise"),
    *_fields("u2", "mean_readings near_readings"),
    ("kind", "u4"),
]
_ENVELOPE = [
    *_fields("f4", "value typical"),
    *_fields("f4", "units peaks records", 2),
    *_fields("u2", "blocks latched_blocks"),
]
_CYCLES = [
    ("sides", _fields("f4", "level length recent_length longest irregularity"), 2),
    *_fields("f4", "scatter run dwell_threshold rate_ratio"),
    *[("spells", "u2"), ("side", "u1"), ("is_cycling", "?")],
]
_REPEATS = [
    *[("value", "f8"), ("run", "f4"), ("longest", "f4"), ("changes", "i8")],
    *_fields("f8", "lowest highest"),
    ("rests", _fields("f8", "value longest"), 2),
]
_USUAL = [
    *_fields("f4", "low high weight hour_readings hour_mean hour_spread mean_spread"),
    *[("hour", "i4"), ("confirmed", "i8"), ("table", _TABLE), ("spreads", "f4", 24)],
]
_BASELINE = [
    *_fields("f8", "readings first_ts block_ts"),
    *_fields("f4", "block_distance block_noise block_roughness noise roughness"),
    *_fields("u2", "block_readings block_changes"),
    ("block_departed", "u4"),
    *[("samples", "f4", 9), ("envelopes", _ENVELOPE, 9), ("offsets", "f4", 3), ("jump", "f4")],
    ("overstay", [*_fields("f4", "run far_readings"), *_fields("f4", "longest like_stays", 2)]),
    ("missed_events", _fields("f4", "events most runs")),
    ("stillness", _fields("f4", "anchor run longest readings")),
    *[("cycles", _CYCLES), ("repeats", _REPEATS), ("usual", _USUAL)],
    ("precedent", [("last_reading", "f8"), ("current", _EXCURSION), ("past", _EXCURSION, 20)]),
]
_DEPARTURE = [
    *[("origin", _ORIGIN), ("growth_ts", "f8")],
    *_fields("f4", "growth_distance gap_distance threshold"),
    *_fields("u4", "readings steady_readings"),
    *_fields("u1", "leader calm_readings smooth_readings"),
    *_fields("?", "is_stuck is_first_move is_unscaled"),
]
_DETECTOR = [
    *[("phase", "i8"), ("baseline", _BASELINE), ("departure", _DEPARTURE)],
    *[("shift", _ORIGIN), ("table_before_shift", _TABLE), ("noise_before_shift", "f4")],
    ("known_faults", _fields("f4", "least threshold", 2)),
]


def _rebuild(fields: changes.Fields) -> None:
    old = fields.records()
    new = np.zeros(old.shape, _DETECTOR)
    _carry_baseline(old, new["baseline"])
    _carry_envelopes(old["watch"], new["baseline"]["envelopes"])
    _carry_departure(old, new["departure"])
    _carry_shift(old["shifts"][..., 0], new)
    new["phase"] = (old["departure"]["readings"] > 0) + 2 * (old["shifts"]["tolerance"][..., 0] > 0)
    fields.clear()
    fields.update(changes.Fields(new))


def _carry_baseline(old: Any, baseline: Any) -> None:
    watch = old["watch"]
    for name in ("readings", "first_ts", "block_ts"):
        baseline[name] = watch[name]
    baseline["noise"], baseline["usual"]["table"]["centre"] = watch["roughness"], watch["centre"]
    for name in ("value", "run", "longest", "changes"):
        baseline["repeats"][name] = old["repeats"][name]
    reach = watch["envelopes"]["record"][..., 3]
    baseline["repeats"]["lowest"] = watch["centre"] - reach
    baseline["repeats"]["highest"] = watch["centre"] + reach
    # Its habit was the sixth largest offset of recent blocks, on either side.
    past = baseline["precedent"]["past"]
    past["size"][..., :12] = np.concatenate([watch["habits"], -watch["habits"]], axis=-1)
    past["held_share"] = 0xFFFF
    past["start"] = (watch["block_ts"] // 60)[..., None]


def _carry_envelopes(watch: Any, envelopes: Any) -> None:
    old = watch["envelopes"][..., _SOURCES]
    typical, record = old["typical"].astype("f8"), old["record"].astype("f8")
    floor = np.maximum(1e-13 * abs(watch["centre"]), 1e-27)[..., None]
    floor = np.maximum(floor, 0.7 * _RATES * typical[..., :1])
    doubt = 1 + 1 / (watch["blocks"][..., None] + 1)
    units = np.maximum(doubt * typical ** (1 - _SHARES) * record**_SHARES, floor)
    envelopes["units"] = (units * (old["record_bar"] > 0) * _IS_KEPT)[..., None]
    envelopes["records"] = (record * _IS_KEPT)[..., None]
    envelopes["typical"], envelopes["value"] = typical * _IS_KEPT, old["value"] * _IS_KEPT
    envelopes["blocks"] = np.minimum(watch["blocks"], 0xFFFF)[..., None] * _IS_KEPT
    envelopes["latched_blocks"] = 8 * (old["muted"] > 0) * _IS_KEPT


def _carry_departure(old: Any, departure: Any) -> None:
    was, origin = old["departure"], departure["origin"]
    origin["since"], origin["level"], origin["kind"] = was["since"], was["old_level"], was["kind"]
    origin["mean_distance"] = old["level"] - was["old_level"]
    origin["noise"] = old["watch"]["roughness"] * (was["kind"] == _VOLATILITY)
    departure["growth_ts"], departure["growth_distance"] = (
        was["news_ts"],
        abs(origin["mean_distance"]),
    )
    departure["gap_distance"] = np.copysign(was["gap_distance"], origin["mean_distance"])
    departure["threshold"], departure["readings"] = was["threshold"], was["readings"]
    departure["steady_readings"] = (
        np.maximum(was["readings"], was["gap_readings"]) - was["gap_readings"]
    )
    departure["calm_readings"] = np.minimum(was["calm"], 16)
    departure["smooth_readings"], departure["is_stuck"] = was["smooth"], was["stuck"]


def _carry_shift(was: Any, new: Any) -> None:
    shift = new["shift"]
    shift["since"], shift["level"] = was["since"], was["old_level"] + was["season"]
    shift["shift"] = shift["mean_distance"] = was["distance"]
    shift["kind"], shift["noise"] = was["kind"], was["old_roughness"] * (was["distance"] == 0)
    new["table_before_shift"]["centre"] = was["old_level"] + was["old_day_level"]
    new["noise_before_shift"] = shift["noise"]


CHANGES: list[changes.Change] = [
    changes.edit("column/detector", _rebuild),
    changes.drop("column/departure.old_level"),
    changes.drop("column/departure.new_level"),
]
