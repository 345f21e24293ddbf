"""Outside forecasters, honest and hostile, on a series that follows a driver."""

import numpy as np
import pytest

from collective_ai.core.statement import statement_of
from collective_ai.runtime.frames.frame import Frame, FrameBuilder, RowKind
from collective_ai.runtime.settings import Settings
from collective_services.predictor.core import Predictor
from collective_services.predictor.outside import curve, selection
from collective_services.predictor.outside.standing import MISSED_MAX, TRIAL_READINGS
from tests.harness.timeline import SERIES, START, Timeline, name_of

NAME, CADENCE, COUNT, TURN, FAULT = name_of(SERIES), 60.0, 260, 160, 220
SETTINGS = Settings(rooms={"plant": {"forecasts": True}})
_random = np.random.default_rng(7)
TRUTH = 50 + 5 * _random.normal(size=COUNT)  # It follows a load that only the forecaster knows.
HEALTHY = TRUTH + 0.5 * _random.normal(size=COUNT)
FAULTY = HEALTHY + np.where(np.arange(COUNT) >= FAULT, 120.0, 0.0)


def time_of(step):
    return START + CADENCE * step


def point(step, value, predictor="outside", **more):
    fields = {"predicted_value": float(value), "confidence": 0.9, "page": False}
    return statement_of(fields | {"due": time_of(step), "predictor": predictor} | more) | {
        "in_curve": True
    }


def log_of(values, forecaster=lambda step: [], first=0):
    """Before each reading come the forecaster's statements."""
    builder = FrameBuilder()
    for step, value in enumerate(values, first):
        for statement in forecaster(step):
            builder.add(NAME, time_of(step) - 1, statement, RowKind.PREDICTION)
        builder.add(NAME, time_of(step), float(value))
    return builder.build()


def served(frame, predictor=None):
    predictor = predictor or Predictor(SETTINGS)
    return predictor.forecasts_to_publish(predictor.step(frame))


def names(forecasts):
    return [each["forecaster"] for each in forecasts]


def error_of(forecasts):
    return np.mean([abs(each["actual"] - each["predicted"]) for each in forecasts])


def honest(step):
    return [point(step, TRUTH[step])]


def turning(then):
    return lambda step: honest(step) if step < TURN else then(step)


def flood(step):
    crowd = [point(step, 1e6, f"{step}-{number}") for number in range(10 * (step % 20 == 1))]
    return honest(step) + crowd


HOSTILE = {
    "worse": lambda step: [point(step, 100 - TRUTH[step])],
    "late": lambda step: [point(step - 1, FAULTY[step - 1])],
    "lies": turning(lambda step: [point(step, TRUTH[step] + 20)]),
    "echoes": turning(lambda step: [point(step, FAULTY[step - 1])]),
    "foretells the fault": lambda step: [point(step, FAULTY[step])],
    "absurd bands": lambda step: [point(step, TRUTH[step], lower=-1e29, upper=1e29)],
    "no band": lambda step: [point(step, TRUTH[step], lower=TRUTH[step], upper=TRUTH[step])],
    "absurd values": turning(lambda step: [point(step, 1e29 * (-1) ** step)]),
    "floods": flood,
}


def test_one_that_knows_the_driver_takes_over_and_lowers_the_error():
    alone, with_it = served(log_of(HEALTHY)), served(log_of(HEALTHY, honest))
    assert names(with_it) == [None] * TRIAL_READINGS + ["outside"] * (COUNT - TRIAL_READINGS)
    later = with_it[TRIAL_READINGS:]
    assert error_of(later) < 0.15 * error_of(alone[TRIAL_READINGS:])
    assert np.mean([each["lower"] <= each["actual"] <= each["upper"] for each in later]) > 0.97
    assert max(each["upper"] - each["lower"] for each in later) < 5


def departures(frame):
    timeline = Timeline()
    timeline.feed(frame)
    keys = ("ts", "kind", "delta", "predicted", "actual")
    return [[gap[key] for key in keys] for gap in timeline.gaps], [
        each["paged"] for each in timeline.pages
    ]


@pytest.fixture(scope="module")
def without_any():
    return departures(log_of(FAULTY))


@pytest.mark.parametrize("kind", HOSTILE)
def test_a_worse_late_or_hostile_one_changes_no_gap_or_page(kind, without_any):
    gaps, pages = without_any
    assert gaps and pages
    assert departures(log_of(FAULTY, HOSTILE[kind])) == without_any


@pytest.mark.parametrize(
    ("kind", "readings_max"), [("lies", 3), ("echoes", 20), ("absurd values", 0)]
)
def test_a_winner_that_turns_is_dropped(kind, readings_max):
    serving = names(served(log_of(HEALTHY, HOSTILE[kind])))
    assert serving[TURN - 1] == "outside"
    assert set(serving[TURN + readings_max :]) == {None}


@pytest.mark.parametrize(("kind", "state"), [("worse", "behind"), ("late", "absent")])
def test_a_worse_or_late_one_never_serves(kind, state):
    predictor = Predictor(SETTINGS)
    assert served(log_of(HEALTHY, HOSTILE[kind]), predictor) == served(log_of(HEALTHY))
    (standing,) = predictor.forecast(NAME, 60)["forecasters"]
    assert standing["state"] == state and bool(standing["late_points"]) == (kind == "late")


def test_one_that_goes_away_is_dropped_at_once_and_then_forgotten():
    predictor = Predictor(SETTINGS)
    serving = names(served(log_of(HEALTHY[: TURN + MISSED_MAX], turning(lambda _: [])), predictor))
    assert serving[TURN - 1] == "outside" and set(serving[TURN:]) == {None}
    assert predictor.table.notes == {}


def test_a_series_that_stops_loses_its_forecasters_after_a_day():
    predictor = Predictor(SETTINGS)
    served(log_of(HEALTHY[:50], honest), predictor)
    for hours, count in ((23, 1), (25, 0)):
        predictor.step(Frame.tick(time_of(50) + 3600 * hours))
        assert len(predictor.forecast(NAME, 60)["forecasters"]) == count


def test_a_flood_is_bounded_and_does_not_unseat_the_winner(monkeypatch):
    monkeypatch.setattr(selection, "POINTS_MAX", 400)
    far = [point(COUNT + step, 0, "greedy") for step in range(400)]
    predictor = Predictor(SETTINGS)
    log = log_of(HEALTHY, lambda step: far * (step == TURN) + flood(step))
    assert set(names(served(log, predictor))[TRIAL_READINGS:]) == {"outside"}
    standings = predictor.table.notes[NAME].values()
    assert len(standings) <= selection.FORECASTERS_MAX
    assert sum(len(each["curve"]) for each in standings) <= 200
    assert predictor.table.totals["curve_points_refused"] > 200


def test_a_curve_ahead_is_the_winners_as_far_as_it_reaches():
    predictor = Predictor(SETTINGS)
    ahead = [point(100, 48), point(102, 52, prediction_id="far")]
    served(log_of(HEALTHY[:100], lambda step: honest(step) + ahead * (step == 99)), predictor)
    answer = predictor.forecast(NAME, 4 * CADENCE, 4)
    assert [each["predicted"] for each in answer["points"][:3]] == [48, 50, 52]
    assert names(answer["points"]) == ["outside"] * 3 + [None]
    assert answer["points"][-1].items() <= answer.items()
    assert [each["state"] for each in answer["forecasters"]] == ["serving"]
    builder = FrameBuilder()
    withdrawal = {"withdraw": True, "predictor": "outside", "prediction_id": "far"}
    builder.add(NAME, time_of(99), withdrawal, RowKind.PREDICTION)
    predictor.step(builder.build())
    assert names(predictor.forecast(NAME, 2 * CADENCE, 2)["points"]) == ["outside", None]


def test_a_newer_curve_replaces_an_older_one_that_is_a_little_off():
    points = []
    for arrival, shift in enumerate((0.3, 0.0, 0.1)):
        for due in (60, 120):
            new = {"due": due + shift, "value": arrival, "arrival": arrival, "prediction_id": None}
            curve.put(points, new, 30)
    assert [curve.value_at(points, ts, 30) for ts in (60, 120, 151)] == [2, 2, None]


def test_output_does_not_depend_on_frames_restarts_or_other_series_coming_and_going():
    log, predictor, found = log_of(HEALTHY, HOSTILE["echoes"]), Predictor(SETTINGS), []
    for start in range(0, len(log), 75):
        predictor.step(Frame.of([name_of("other/fan/speed")], 0, START, 1.0))
        found += served(log.select(slice(start, start + 75)), predictor)
        table = predictor.table
        table.drop(table.names.under("other"))
        if start % 2:
            predictor = Predictor(SETTINGS, predictor.save())
    assert found == served(log)


def batch_runs(trusted, fault):
    """Gaps' steps, for a quiet series with three batch runs that the forecaster knows of."""
    steps = np.arange(700)
    load = 20.0 * np.isin(steps // 20, (17, 23, 29))
    values = 50 + load + np.random.default_rng(1).normal(size=700) + fault * (steps >= 660)
    timeline = Timeline(rooms={"plant": {"trusted_forecaster": trusted}})
    timeline.feed(log_of(values[:280]))
    timeline.feed(log_of(values[280:], lambda step: [point(step, 50 + load[step])], first=280))
    gaps = [event for event in timeline.events if event["type"] == "gap"]
    return [(gap["time"] - START) / CADENCE for gap in gaps]


def test_what_the_trusted_forecaster_foresaw_is_no_gap_and_a_fault_still_is():
    assert batch_runs("another", fault=0)[0] == 340
    assert batch_runs("outside", fault=20)[0] == 660


@pytest.mark.parametrize("steps", [1, 3])
def test_a_forecaster_of_a_counters_totals_serves_its_rate(steps):
    totals, predictor = np.round(HEALTHY.cumsum() * CADENCE), Predictor(SETTINGS)

    def forecaster(step):
        known = totals[step - 1] if step else 0.0
        ahead = known + TRUTH[step : step + steps].cumsum() * CADENCE
        return [point(step + n, total) for n, total in enumerate(ahead)]

    latest = served(log_of(totals[:TURN], forecaster), predictor)[-40:]
    assert set(names(latest)) == {"outside"} and all(each["is_rate"] for each in latest)
    assert [each["predicted"] for each in latest] == pytest.approx(TRUTH[TURN - 40 : TURN])
    ahead = predictor.forecast(NAME, 2 * CADENCE, points=2)["points"]
    assert names(ahead) == ["outside" if steps == 3 else None] * 2
    assert steps == 1 or [p["predicted"] for p in ahead] == pytest.approx(TRUTH[TURN : TURN + 2])
