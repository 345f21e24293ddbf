"""One conformance suite for every family, the example package's included."""

import tomllib
from collections import Counter
from pathlib import Path

import numpy as np
import orjson
import pytest

from collective_ai.families import Readings
from collective_ai.runtime.forecasting.learned import learned_model
from collective_services.learner import precompile
from collective_services.learner.families.registry import BUILT_IN, installed_families
from collective_services.learner.jobs import JobRun
from collective_services.learner.refit.backtest import ModelBacktest
from collective_services.learner.refit.periods import periods_of_errors
from collective_services.learner.refit.refitter import Refitter
from tests.harness.timeline import START, Timeline

EXAMPLE = Path(__file__).parents[3] / "examples" / "harmonic-family"
STEPS = np.arange(1500)
NOISE = np.random.default_rng(0).normal(size=len(STEPS))
WAVE = 5 * np.sin(2 * np.pi * STEPS / 25) + NOISE
JOB = NOISE + 30 * ((STEPS + STEPS // 100 % 3) % 100 == 50)
RINGING = np.convolve(NOISE, 0.95 ** np.arange(99) * np.cos(2.0 * np.arange(99)))[: len(STEPS)]
# What each family is for: the values, and their period in seconds.
HOMES = {
    "cycle": (WAVE, 250.0),
    "recent_cycle": (WAVE, 250.0),
    "job": (JOB, 1000.0),
    "autoregression": (RINGING, None),
    "harmonic": (WAVE, 250.0),
}


def readings_of(values, times=START + 10.0 * STEPS):
    """With the last value as the recorded forecast."""
    times, predicted = times[: len(values)].copy(), np.r_[values[0], values[:-1]]
    width = 3 * np.abs(values - predicted).mean()
    return Readings(
        times, times, values.copy(), predicted, predicted - width, predicted + width, 10.0
    )


def plain(model):
    return orjson.loads(orjson.dumps(model, option=orjson.OPT_SERIALIZE_NUMPY))


@pytest.fixture
def example_installed(tmp_path, monkeypatch):
    """The example's module and its entry points, laid out as an installer would."""
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    metadata = tmp_path / "harmonic_family-0.1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: harmonic-family\nVersion: 0.1.0\n")
    ((group, entries),) = project["entry-points"].items()
    lines = [f"[{group}]", *map(" = ".join, entries.items()), "broken = no_such_module:family"]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLE)
    installed_families.cache_clear()
    yield
    installed_families.cache_clear()


@pytest.fixture(params=[*BUILT_IN, "harmonic"])
def case(request, example_installed):
    return installed_families()[request.param], *HOMES[request.param]


def test_it_beats_the_online_model_on_readings_that_it_has_not_seen(case):
    family, values, period = case
    test = ModelBacktest(readings_of(values), 500)
    assert test.error_of(plain(family(test.training, period))) < 0.9 * test.error_of(None)


def test_it_is_repeatable_and_leaves_the_readings_alone(case):
    family, values, period = case
    readings = readings_of(values)
    assert plain(family(readings, period)) == plain(family(readings, period))
    assert readings.values.tolist() == values.tolist()


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e9, 0), (1, 273.15), (-1, 0)])
def test_it_is_indifferent_to_units(case, scale, offset):
    family, values, period = case
    tests = [ModelBacktest(readings_of(each), 500) for each in (values, scale * values + offset)]
    before, after = (test.error_of(plain(family(test.training, period))) for test in tests)
    assert after == pytest.approx(abs(scale) * before, rel=0.01)


@pytest.mark.parametrize("period", [None, 30.0, 115.5])
def test_on_awkward_readings_it_gives_a_valid_model_or_none(case, period):
    family, values, _ = case
    with_hole = START + 10.0 * (STEPS + 5000 * (STEPS > 1495))
    awkward = [readings_of(np.zeros(200)), readings_of(values[:12]), readings_of(values, with_hole)]
    for readings in awkward:
        if (model := family(readings, period)) is not None:
            assert len(learned_model(**plain(model))) == 1


def test_an_installed_family_is_chosen_where_it_is_best(example_installed, caplog):
    timeline = Timeline()
    timeline.readings(
        {f"plant/{n}/x": 8 * np.sin(STEPS / 4 + n) + np.roll(NOISE, 500 * n) for n in range(3)}
    )
    assert ("harmonic", "adopted") in [(m["family"], m["decision"]) for m in timeline.models]
    assert "the family broken" in caplog.text


def test_a_family_that_raises_or_returns_nonsense_is_counted_and_passed_over():
    families = {"raises": lambda *_: 1 / 0, "nan": lambda *_: {"template": [np.nan]}} | BUILT_IN
    totals = Counter()
    job_run = JobRun(Refitter(families, totals, 0.5).refit(readings_of(WAVE), None))
    list(job_run)
    assert job_run.result.family in BUILT_IN
    assert totals["family_failed"] >= 2


@pytest.mark.parametrize("period", [3, 7, 47, 282.3, 480])
def test_a_period_is_found_and_not_a_multiple_of_it(period):
    values = 5 * (STEPS % period / period) ** 2 + 0.1 * NOISE
    (found,) = periods_of_errors(readings_of(values))
    assert found == pytest.approx(10 * period, rel=0.003)


def test_warming_up_loads_no_installed_family(example_installed):
    precompile.run_kernels()
    assert installed_families.cache_info().misses == 0
