"""The loop gives one result, however it is fed."""

import itertools

import numpy as np

from collective_ai.runtime.frames.frame import Frame
from tests.harness.timeline import START, Timeline, name_of


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(50, 1, count)


def test_a_spike_is_a_gap_and_an_incident():
    timeline = Timeline()
    timeline.readings([*noise(1000), 90.0])
    assert (timeline.gaps[-1]["kind"], timeline.gaps[-1]["actual"]) == ("deviation", 90)
    assert timeline.incidents[-1]["room"] == "plant/pump"
    assert timeline.forecasts()[-1]["upper"] < 60


def test_a_hole_in_the_data_is_silence():
    timeline = Timeline()
    timeline.readings([*noise(300), *[None] * 1000, *noise(10)])
    assert timeline.kinds.count("silent") == 1


def test_the_result_depends_on_neither_the_framing_nor_what_comes_later():
    rng = np.random.default_rng(1)
    values = noise(6000) + 30 * (np.arange(6000) % 94 < 2) + 40 * (rng.random(6000) < 0.002)
    ts = START + 60 * (np.arange(6000) // 2) + 7200 * (np.arange(6000) >= 4000)
    frame = Frame.of([name_of("a/x"), name_of("b/x")], np.arange(6000) % 2, ts, values)
    whole, pieces = Timeline(), Timeline()
    whole.feed(frame)
    cuts = [0, *np.sort(rng.integers(0, 5000, 40)), 5000]
    for start, end in itertools.pairwise(cuts):
        pieces.feed(frame.select(slice(start, end)))
    earlier = [each[:3] for each in pieces.publications]
    assert len(earlier) > 5
    assert [each[:3] for each in whole.publications[: len(earlier)]] == earlier


def test_a_collector_that_stops_for_a_while_is_one_page_although_others_go_on():
    timeline = Timeline(learner={"refit": False})
    columns = {f"fleet/host{n}/load": list(noise(2000, n)) for n in range(12)}
    for name in list(columns)[:8]:
        columns[name][1900:1925] = [None] * 25
    timeline.readings(columns, every=60)
    assert [each["member_count"] for each in timeline.incidents if each["paged"]] == [8]
