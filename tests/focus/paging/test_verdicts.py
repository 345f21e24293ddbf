"""How verdicts move thresholds."""

import pytest

from tests.harness.focus.entries import PUMP, START, FocusDriver, departure, progress

APART_SECONDS = 50_000


class Operator:
    def __init__(self, series):
        self.driver, self.now = FocusDriver(), START
        self.driver.feed(progress(START, series))

    def sees(self, series=PUMP, **more):
        self.now += APART_SECONDS
        self.driver.feed(*departure(series, self.now, **more))
        return self.driver.incidents[-1]

    def judges(self, incident, verdict):
        focus, action_id = self.driver.focus, f"{verdict}-{incident['incident_id']}"
        focus.pager.verdicts.add(action_id, focus.store.get(incident["incident_id"]), verdict)
        self.driver.restart()
        return action_id


@pytest.mark.parametrize(
    ("then", "pages"),
    [
        ({}, False),
        ({"actual": 90, "delta": 0.8}, True),
        ({"actual": 50}, True),
        ({"readings": 64}, True),
        ({"kind": "limit", "requested": True}, True),
        ({"series": "plant/pump/flow"}, True),
    ],
)
def test_noise_quiets_its_like_and_nothing_else(then, pages):
    operator = Operator(series=1)
    operator.judges(operator.sees(), "noise")
    incident = operator.sees(**then)
    assert bool(incident["paged"]) == pages
    assert pages or "judged to be noise" in incident["why"]


def test_a_missed_fault_that_is_judged_real_pages_next_time():
    operator = Operator(series=200)
    missed = operator.sees()
    operator.judges(missed, "real")
    assert [bool(each["paged"]) for each in (missed, operator.sees())] == [False, True]


def test_one_noise_does_not_outweigh_earlier_real_ones():
    operator = Operator(series=1)
    for verdict in ("real", "real", "noise"):
        operator.judges(operator.sees(), verdict)
    assert operator.sees()["paged"]


@pytest.mark.parametrize(("verdict", "sign"), [("real", 1), ("noise", -1)])
def test_siblings_move_less_and_strangers_not_at_all(verdict, sign):
    def gain(series):
        judging, silent = Operator(series=1000), Operator(series=1000)
        judging.judges(judging.sees(), verdict)
        silent.sees()
        return sign * (judging.sees(series)["nearness"] - silent.sees(series)["nearness"])

    assert gain(PUMP) > gain("plant/pump/flow") == gain("plant/fan/temperature") > 0
    assert gain("plant/fan/flow") == 0


def test_the_latest_verdict_stands_and_each_can_be_undone():
    operator = Operator(series=1)
    first = operator.sees()
    noise, real = operator.judges(first, "noise"), operator.judges(first, "real")
    states = []
    for undone in ("nothing", real, noise):
        verdicts = operator.driver.focus.pager.verdicts
        verdicts.undo(undone)
        states.append((verdicts.of(first["incident_id"]), bool(operator.sees()["paged"])))
        operator.driver.restart()
    assert states == [("real", True), ("noise", False), (None, True)]


def test_the_oldest_verdicts_are_forgotten(monkeypatch):
    monkeypatch.setattr("collective_services.focus.paging.verdicts.VERDICTS_MAX", 2)
    operator = Operator(series=1)
    incidents = [operator.sees(f"plant{n}/pump/flow") for n in range(3)]
    for incident in incidents:
        operator.judges(incident, "noise")
    verdicts = operator.driver.focus.pager.verdicts
    assert [verdicts.of(each["incident_id"]) for each in incidents] == [None, "noise", "noise"]
