"""What must hold of the forecaster and the detector together, with every form of learned model."""

import io

import numpy as np
import pytest

from collective_ai.runtime.forecasting.forecast import FORECAST, VALUE_MAX
from collective_ai.runtime.forecasting.forecaster import FORECASTER, forecast_readings
from collective_ai.runtime.forecasting.learned import LEARNED
from collective_services.comparator.detector import DETECTOR, Readings, Stage, detect
from tests.harness.kernels import Series, daily_wave, rules, times
from tests.harness.timeline import START

EVERY, COUNT, JOB_READINGS = 300, 5000, 47
JOB = np.where(np.arange(JOB_READINGS) == 20, 25.0, 0.0)
FORMS = ["online", "weights", "template", "template with slack"]


def model(form, scale=1, offset=0):
    template = {
        "template": (50 + JOB) * scale + offset,
        "period_seconds": JOB_READINGS * EVERY,
        "origin": START - EVERY / 2,
    }
    return {
        "online": None,
        "weights": {"weights": [0.5, 0.2]},
        "template": template,
        "template with slack": template | {"slack_bins": 2, "weights": [0.3]},
    }[form]


@pytest.fixture
def values(rng):
    """A wave and a job, with a spike, a shift that returns, a freeze and a noisy spell."""
    values = 3 * daily_wave(COUNT, EVERY) + np.resize(JOB, COUNT) + rng.normal(50, 0.5, COUNT)
    values[1500] += 200
    values[2000:2400] += 120
    values[3000:3100] = values[3000]
    values[4000:4300] += rng.normal(0, 40, 300)
    return values


def assert_same(ours, theirs):
    for field in ours.dtype.names:
        np.testing.assert_array_equal(ours[field], theirs[field], field)


@pytest.mark.parametrize("form", FORMS)
def test_the_example_reaches_every_stage(form, values):
    series = Series(values, EVERY, model(form))
    assert set(series.findings["stage"]) == set(Stage)
    assert "stuck" in series.life


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("at", [3, 700, 2100, 4900])
def test_a_forecast_comes_from_earlier_readings_only(form, at, values):
    changed = np.r_[values[:at], values[at:] + 1000]
    plain, other = (Series(each, EVERY, model(form)) for each in (values, changed))
    promised = ["predicted", "lower", "upper", "usual", "confidence"]
    assert_same(plain.forecasts[promised][: at + 1], other.forecasts[promised][: at + 1])
    assert_same(*(each.findings[each.findings["index"] < at] for each in (plain, other)))


@pytest.mark.parametrize("form", FORMS)
def test_batches_and_restarts_change_nothing(form, values, rng):
    whole, pieces = Series(values, EVERY, model(form)), Series((), EVERY, model(form))
    for piece in np.split(values, np.r_[1:10, np.sort(rng.integers(10, COUNT, 40))]):
        pieces.read(piece)
        for name in ("forecaster", "detector", "model"):
            saved = io.BytesIO()
            np.save(saved, getattr(pieces, name), allow_pickle=False)
            saved.seek(0)
            setattr(pieces, name, np.load(saved).view(getattr(whole, name).dtype))
    assert_same(whole.forecasts, pieces.forecasts)
    assert_same(whole.findings, pieces.findings)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("scale, offset", [(1e-6, 0), (1e9, 0), (1, 273.15), (1, 1e9), (-1, 0)])
def test_unit_offset_and_sign_change_nothing(form, scale, offset, values):
    plain = Series(values, EVERY, model(form))
    converted = Series(values * scale + offset, EVERY, model(form, scale, offset))
    predicted = (converted.forecasts["predicted"] - offset) / scale
    assert predicted == pytest.approx(plain.forecasts["predicted"], abs=0.01)
    assert_same(*(each.findings[["index", "stage", "kind"]] for each in (plain, converted)))
    assert converted.findings["delta"] == pytest.approx(plain.findings["delta"], abs=1e-3)


def test_series_that_share_a_call_do_not_mix_and_skipped_rows_teach_nothing(values):
    rows = np.tile([1, -1, 0], COUNT)
    mixed = np.column_stack([values, np.full(COUNT, np.nan), values[::-1]]).ravel()
    ts, forecasts = times(COUNT, EVERY).repeat(3), np.zeros(len(rows), FORECAST)
    forecasts["cadence"] = EVERY
    states, models = np.zeros(2, FORECASTER), np.zeros(0, LEARNED)
    forecast_readings(states, rows, models, np.full_like(rows, -1), ts, ts, mixed, forecasts)
    readings = Readings(rows, np.zeros_like(rows), ts, ts, forecasts)
    findings = detect(np.zeros(2, DETECTOR), rules(), readings)
    findings = findings[findings["index"] % 3 == 0]
    findings["index"] //= 3
    alone = Series(values, EVERY)
    assert_same(forecasts[::3], alone.forecasts)
    assert_same(findings, alone.findings)


def wild_values(rng):
    """Spells of every shape, at sizes from 1e-40 to the largest allowed."""
    spells = []
    for _ in range(12):
        count, size = rng.integers(1, 400), 10.0 ** rng.choice([-40, -9, 0, 0, 0, 2, 12, 30])
        shapes = [
            np.zeros(count),
            np.ones(count),
            np.arange(count) / count,
            rng.normal(0, 1, count),
            rng.standard_cauchy(count),
            rng.random(count) < 0.03,
        ]
        spells.append(size * shapes[rng.integers(len(shapes))])
    return np.concatenate(spells).clip(-VALUE_MAX, VALUE_MAX)


@pytest.mark.parametrize("form", FORMS)
def test_any_values_give_finite_numbers_and_a_well_formed_life(form, rng):
    for _ in range(100):
        series = Series(wild_values(rng), rng.choice([0, 0.01, 10, 3600, 1e6]), model(form))
        forecasts, findings = series.forecasts, series.findings
        assert all(np.isfinite(forecasts[name]).all() for name in ("lower", "upper", "usual"))
        assert (forecasts["lower"] <= forecasts["predicted"]).all()
        assert (forecasts["predicted"] <= forecasts["upper"]).all()
        assert ((forecasts["confidence"] >= 0) & (forecasts["confidence"] <= 1)).all()
        assert all(np.isfinite(findings[name]).all() for name in findings.dtype.names)
        assert ((series.gaps["delta"] >= 0.1) & (series.gaps["delta"] <= 1)).all()
        assert set(findings["since"]) == set(series.gaps["since"])
