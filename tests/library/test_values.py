"""Addresses, predictions, gaps, and the rules of delta and severity."""

import json
import math
import re
import subprocess
import sys
import time
from decimal import Decimal

import numpy as np
import pytest

from collective_ai import GapSeverity, GapSignal, RoomAddress, TMinusEvent
from collective_ai.core.compare import delta_between, severity_of

PREDICTION = {
    "predictor": "plant/pump",
    "event_type": "temperature",
    "predicted_value": 42.0,
    "confidence": 0.9,
    "predicted_at": 0,
    "event_time": 60,
}


def test_the_library_loads_only_the_standard_library():
    script = (
        "import sys; before = set(sys.modules); import collective_ai;"
        "print(*{m.split('.')[0] for m in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"collective_ai"]


def test_an_address_walks_up_and_down():
    pump = RoomAddress.parse("plant/line/pump")
    assert (pump.instance, pump.room_id, str(pump)) == (
        "plant",
        "line/pump",
        "plant/line/pump",
    )
    assert {pump.parent().child("pump")} == {pump}
    assert pump.parent().parent() is None


@pytest.mark.parametrize("address", ["", "plant", "plant/", "/pump", "plant//pump", None, 7])
def test_a_bad_address_is_refused(address):
    with pytest.raises(ValueError, match=r"address|must be"):
        RoomAddress.parse(address)


@pytest.mark.parametrize(
    ("predicted", "actual", "delta"),
    [
        (42, 47.5, 5.5 / 47.5),
        (0, 0, 0),
        (0, 1e-9, 0.1),
        (5, -5, 2),
        (1e308, -1e308, 2),
        (10**400, 1.0, 1),
        (1.0, math.nan, 1),
        (math.nan, 1.0, 1),
        (1.0, -math.inf, 1),
        (math.inf, math.inf, 0),
        (Decimal(10), np.float32(5), 0.5),
        (True, 0.5, 1),
        ([], (), 0),
        ([1, 10, "on"], (1, 5, "off"), 0.5),
        ([1, 2], np.array([1, 4]), 0.25),
        ([1], [1, 1], 1),
        ("on", "on", 0),
        ("1", 1, 1),
        (None, None, 0),
    ],
)
def test_delta(predicted, actual, delta):
    assert delta_between(predicted, actual) == pytest.approx(delta)


def test_severity_changes_only_above_each_floor():
    deltas = [0, 0.5, 0.51, 0.8, 0.81, 0.95, 0.96, 2]
    expected = [severity for severity in GapSeverity for _ in range(2)]
    assert [severity_of(delta) for delta in deltas] == expected


def test_a_prediction_survives_a_dict_and_may_be_expired():
    prediction = TMinusEvent.from_dict(PREDICTION | {"extra": 1})
    assert prediction.to_dict() == PREDICTION | {"context": {}}
    assert (prediction.is_expired, prediction.time_until_event) == (True, 0)
    assert 0 < TMinusEvent(**PREDICTION | {"event_time": time.time() + 60}).time_until_event <= 60


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("predictor", ""),
        ("event_type", " "),
        ("confidence", 1.01),
        ("confidence", math.nan),
        ("confidence", "high"),
        ("event_time", math.inf),
        ("context", []),
    ],
)
def test_a_bad_prediction_names_its_field(field, value):
    good = PREDICTION | {"predicted_at": 0.0, "event_time": 60.0}
    with pytest.raises(ValueError, match=field):
        TMinusEvent(**good | {field: value})


def test_a_gap_derives_the_rest_from_its_inputs():
    prediction = TMinusEvent(**PREDICTION)
    gap = GapSignal.create("plant/pump", prediction, 7, 1.5)
    assert (gap.severity, gap.focus_score) == (GapSeverity.CRITICAL, 0.9 * 1.5)
    assert re.fullmatch("[0-9a-f]{12}", gap.gap_id)
    assert gap.gap_id == GapSignal.create("plant/pump", prediction, 7, 1.5).gap_id
    assert gap.gap_id != GapSignal.create("plant/pump", prediction, 8, 1.5).gap_id
    plain = json.loads(json.dumps(gap.to_dict()))
    assert (plain["severity"], plain["prediction"]) == (
        "critical",
        prediction.to_dict(),
    )
    with pytest.raises(ValueError, match="delta"):
        GapSignal.create("plant/pump", prediction, 7, -0.1)
