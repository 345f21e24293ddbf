"""A fault that an operator has judged real is not learned as a job or a habit."""

import numpy as np
import pytest

from tests.harness.focus.entries import action, undo
from tests.harness.timeline import Timeline

EVERY, DAY = 60, 1440
NIGHTS = 10


class Server:
    """A steady load. A fault adds to it for ten minutes."""

    def __init__(self, quiet_days=7):
        self.timeline, self._random = Timeline(), np.random.default_rng(3)
        for _ in range(quiet_days):
            self.pages_of(0)

    def pages_of(self, height, readings=DAY):
        known = len(self.timeline.pages)
        values = self._random.normal(60, 1, readings)
        values[120:130] += height
        self.timeline.readings(values, every=EVERY)
        return len(self.timeline.pages) - known

    def judge(self, verdict):
        latest = self.timeline.incidents[-1]["incident_id"]
        done = action("verdict", self.timeline.now, incident_id=latest, verdict=verdict)
        self.timeline.tell_focus(done)
        return done


def judged_server(height=30):
    server = Server()
    assert server.pages_of(height) == 1
    return server, server.judge("real")


def test_without_a_verdict_a_nightly_fault_becomes_a_job():
    server = Server()
    assert [server.pages_of(30) for _ in range(NIGHTS)][-3:] == [0, 0, 0]


@pytest.mark.parametrize("height", [30, -30])
def test_a_nightly_fault_that_was_judged_real_pages_every_night(height):
    server, _ = judged_server(height)
    server.timeline.restart()
    assert [server.pages_of(height) for _ in range(NIGHTS)] == [1] * NIGHTS
    assert server.timeline.gaps[-1]["predicted"] == pytest.approx(60, abs=5)


def test_nothing_is_said_once_the_fault_is_mended():
    server, _ = judged_server()
    for _ in range(NIGHTS):
        server.pages_of(30)
    known = len(server.timeline.gaps)
    assert [server.pages_of(0) for _ in range(5)] == [0] * 5
    assert server.timeline.gaps[known:] == []


def test_a_frequent_fault_pages_each_time_and_leaves_no_trace():
    server, _ = judged_server()
    assert [server.pages_of(30, readings=360) for _ in range(24)] == [1] * 24
    assert [server.pages_of(0) for _ in range(4)][1:] == [0] * 3
    assert {each["state"] for each in server.timeline.incidents} == {"closed"}


@pytest.mark.parametrize("withdrawal", ["undo", "noise"])
def test_a_verdict_that_is_withdrawn_lets_the_job_be_learned(withdrawal):
    server, verdict = judged_server()
    if withdrawal == "undo":
        server.timeline.tell_focus(undo(verdict, server.timeline.now))
    else:
        server.judge("noise")
    for _ in range(NIGHTS):
        server.pages_of(30)
    known = len(server.timeline.gaps)
    server.pages_of(30)
    assert server.timeline.gaps[known:] == []


def test_a_job_as_large_as_the_fault_stays_a_job():
    server = Server(quiet_days=0)
    for _ in range(NIGHTS):
        server.pages_of(30)
    server.pages_of(30, readings=600)
    assert server.pages_of(30, readings=DAY - 600) == 1
    server.judge("real")
    assert [server.pages_of(30) for _ in range(3)] == [0, 0, 0]
