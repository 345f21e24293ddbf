"""How a golden signal is judged: by how far it is from its level, and not by a band."""

import numpy as np
import pytest

from collective_ai.runtime.frames.frame import Frame, FrameBuilder, RowKind
from collective_ai.runtime.names import series_name
from collective_ai.runtime.settings import Settings
from collective_services.comparator.core import Comparator
from collective_services.predictor.core import Predictor

ROOM, START = "api/workload=api/http_requests", 1_772_409_600.0
NOISE = np.exp(np.random.default_rng(0).normal(0, 0.02, 5000))


class Signal:
    """One reading a minute."""

    def __init__(self, event_type, **room):
        settings = Settings(rooms={"api": room})
        self.predictor, self.comparator = Predictor(settings), Comparator(settings)
        self.name, self.minutes = series_name(ROOM, event_type), 0

    def read(self, values):
        """The gaps' kinds and the departures' ends."""
        minutes = self.minutes + np.arange(len(values))
        self.minutes += len(values)
        return self._step(Frame.of([self.name], 0, START + 60 * minutes, values * NOISE[minutes]))

    def accept(self):
        rows, now = FrameBuilder(), START + 60 * self.minutes
        rows.add(self.name, now, {"command": "accept_level", "until": now}, RowKind.COMMAND)
        return self._step(rows.build())

    def _step(self, frame):
        events = self.comparator.step(self.predictor.step(frame))
        words = (each["gap"]["kind"] if "gap" in each else each["status"] for each in events)
        return [word for word in words if word != "ongoing"]


def levels(*pairs):
    return np.concatenate([np.full(minutes, value, float) for value, minutes in pairs])


@pytest.mark.parametrize(("sensitivity", "events"), [(1, []), (3, ["deviation", "recovered"])])
def test_a_small_step_is_a_gap_only_at_a_higher_sensitivity(sensitivity, events):
    signal = Signal("latency_p50", sensitivity=sensitivity)
    assert signal.read(levels((1, 200), (1.3, 20), (1, 20))) == events


def test_a_creep_is_a_gap_though_the_level_follows_it():
    signal = Signal("latency_p99")
    assert signal.read(np.concatenate([levels((1, 1000)), np.geomspace(1, 5, 300)])) == [
        "deviation"
    ]


def test_traffic_that_comes_in_bursts_is_not_off_between_them():
    signal = Signal("traffic")
    bursts = np.tile(levels((50, 2), (0, 3)), 100)
    signal.read(bursts[:100])
    assert signal.read(bursts) == []


def test_the_end_of_a_surge_is_no_fall():
    signal = Signal("traffic")
    assert signal.read(levels((100, 600), (250, 45), (100, 30))) == []
    assert signal.read(levels((30, 5))) == ["deviation"]


def test_a_lasting_change_settles_and_its_end_is_seen():
    signal = Signal("latency_p99")
    assert signal.read(levels((1, 60), (3, 400))) == ["deviation", "settled"]
    assert signal.read(levels((1, 10))) == ["returned"]
    assert signal.read(levels((3, 5))) == ["deviation"]


def test_an_accepted_level_is_the_one_to_depart_from():
    signal = Signal("error_ratio")
    assert signal.read(levels((0, 60), (0.03, 5))) + signal.accept() == ["deviation", "settled"]
    assert signal.read(levels((0.03, 60))) == []
    assert signal.read(levels((0.1, 5))) == ["deviation"]
