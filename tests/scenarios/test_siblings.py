"""Any metric of a pod or host is compared with its like, and a counter's new label has a past."""

import numpy as np
import orjson
import pytest

from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.settings import Settings
from collective_services.sensor.siblings.core import Siblings
from collective_services.tools.replay.derivation import with_derived_readings
from collective_services.tools.replay.loop import Loop
from tests.harness.simulations.scraping import Scraped, frames_of

SETTINGS = Settings(learner={"refit": False})
MINUTE, HOUR = 60, 3600
CPU, MEMORY, DEPTH = "process_cpu_seconds_total", "process_resident_memory_bytes", "queue_depth"
NODE_CPU = "node_cpu_seconds_total"


def pod(number, template="7d9f8c6b54"):
    name = f"api-{template}-x2k4{'bcdfghjklmnp'[number]}"
    return {"job": "api", "namespace": "shop", "pod": name, "instance": f"{name}:80"}


def host(number):
    return {"job": "node", "instance": f"web{number}:9100"}


def series(rng, metric, target, level=1.0, start=0, end=HOUR, noise=0.05):
    """`level` is a number, or a function of time. Of a counter, it is the rate."""
    times = np.arange(start + rng.uniform(0, 30), end + 30, 30).round(3)
    values = (level(times) if callable(level) else level) * rng.lognormal(0, noise, len(times))
    values = 30 * values.cumsum() if metric.endswith("_total") else values
    values[-1] = np.nan if end < HOUR else values[-1]
    return Scraped({"__name__": metric, **target}, times, values)


def judged(scraped):
    """The `sibling` gaps, and the last message about each incident."""
    loop, gaps, incidents = Loop(SETTINGS), [], {}
    for frame in with_derived_readings(frames_of(scraped, SETTINGS)):
        for stream, _, payload, _ in (each for s in loop.feed(frame) for each in s.publications):
            if stream == "GAPS" and (gap := orjson.loads(payload))["kind"] == "sibling":
                gaps.append(gap)
            elif stream == "INCIDENTS" and (message := orjson.loads(payload)):
                incidents[message["incident_id"]] = message
    return gaps, list(incidents.values())


def paged(incidents):
    return [each for each in incidents if each["paged"]]


@pytest.mark.parametrize("born", [0, 20 * MINUTE])
@pytest.mark.parametrize(("metric", "level"), [(CPU, 3), (CPU, 0), (MEMORY, 3), (DEPTH, 3)])
def test_a_pod_that_is_unlike_the_rest_from_its_birth_is_a_gap(metric, level, born, rng):
    others = [series(rng, metric, pod(n)) for n in range(4)]
    [gap], _ = judged([*others, series(rng, metric, pod(4), level, start=born)])
    assert pod(4)["pod"] in gap["room"] and gap["event_type"] == metric
    assert (gap["actual"], gap["predicted"]) == pytest.approx((level, 1), rel=0.15)


def test_a_pod_that_is_born_far_off_pages_until_it_is_back(rng):
    def level(times):
        return np.interp(times, [50 * MINUTE, 51 * MINUTE], [30, 1])

    others = [series(rng, DEPTH, pod(n)) for n in range(4)]
    _, incidents = judged([*others, series(rng, DEPTH, pod(4), level, start=15 * MINUTE)])
    page = paged(incidents)[0]
    assert "where its siblings read" in page["story"] and page["closed"]


def test_a_slow_leak_on_one_host_is_a_gap(rng):
    leaking = series(rng, MEMORY, host(0), lambda times: 1 + 2 * times / HOUR)
    [gap], _ = judged([leaking, *(series(rng, MEMORY, host(n)) for n in range(1, 4))])
    assert gap["room"] == "node/web0:9100"


def test_a_new_host_that_differs_is_a_gap_that_settles_and_pages_nobody(rng):
    hosts = [series(rng, NODE_CPU, host(n), end=2 * HOUR) for n in range(4)]
    new = series(rng, NODE_CPU, host(4), 20, start=20 * MINUTE, end=2 * HOUR)
    [_], incidents = judged([*hosts, new])
    assert not paged(incidents) and all(each["closed"] for each in incidents)


def test_being_unlike_hides_no_fault_of_its_own(rng):
    def level(times):
        return np.where(abs(times - 50 * MINUTE) < 2 * MINUTE, 500, 4)

    hosts = [series(rng, DEPTH, host(n)) for n in range(4)]
    [_], incidents = judged([*hosts, series(rng, DEPTH, host(4), level, start=12 * MINUTE)])
    [page] = paged(incidents)
    assert page["closed"]


@pytest.mark.parametrize("levels", [(1, 1, 1, 1, 8), (0.1, 0.5, 1, 3, 20), (1, 1, 0)])
def test_hosts_that_simply_differ_give_no_gap(levels, rng):
    hosts = [series(rng, m, host(n), x) for n, x in enumerate(levels) for m in (NODE_CPU, DEPTH)]
    assert judged(hosts)[0] == []


@pytest.mark.parametrize("new_level", [0.3, 1, 3])
def test_a_rollout_gives_no_gap_whatever_the_new_version_uses(new_level, rng):
    pods = []
    for number, metric in ((n, metric) for n in range(8) for metric in (CPU, MEMORY)):
        turn = (20 + 2 * number) * MINUTE
        pods.append(series(rng, metric, pod(number), end=turn + 40))
        pods.append(series(rng, metric, pod(number, "5c4b7f9d88"), new_level, start=turn))
    assert judged(pods)[0] == []


@pytest.mark.parametrize("added", [1, 9])
def test_a_scale_up_whose_pods_fill_their_caches_gives_no_gap(added, rng):
    def filling(times):
        return (times - 15 * MINUTE) / HOUR

    new = [series(rng, MEMORY, pod(3 + n), filling, start=15 * MINUTE) for n in range(added)]
    assert judged([*(series(rng, MEMORY, pod(n)) for n in range(3)), *new])[0] == []


def test_heaps_that_are_collected_at_different_times_give_no_gap(rng):
    def heap(phase):
        return lambda times: 1 + 3 * ((times / 900 + phase) % 1)

    assert judged([series(rng, MEMORY, pod(n), heap(rng.random())) for n in range(5)])[0] == []


@pytest.mark.parametrize("metric", [DEPTH, "retries_total"])
def test_small_counts_give_no_gap(metric, rng):
    times, total = np.arange(0.0, 3 * HOUR, 30), np.cumsum if "total" in metric else np.copy
    counts = [total(rng.poisson(0.7, len(times))) * 1.0 for _ in range(5)]
    scraped = [Scraped({"__name__": metric, **pod(n)}, times, x) for n, x in enumerate(counts)]
    assert judged(scraped)[0] == []


def test_a_leader_that_changes_is_no_news(rng):
    def queue(number):
        return lambda times: np.where((times > 90 * MINUTE) == number, 10, 1) if number < 2 else 1

    gaps, _ = judged([series(rng, DEPTH, pod(n), queue(n), end=2 * HOUR) for n in range(4)])
    assert [pod(0)["pod"] in gap["room"] for gap in gaps] == [True]


def with_new_label(rng, result):
    return [
        series(rng, "payments_total", pod(0) | {"result": "paid"}, 50),
        series(rng, "payments_total", pod(0) | {"result": result}, 5, start=40 * MINUTE),
    ]


@pytest.mark.parametrize(("result", "pages"), [("failed", 1), ("voucher", 0)])
def test_a_counters_new_label_starts_from_zero(result, pages, rng):
    scraped = with_new_label(rng, result)
    _, incidents = judged(scraped)
    first = next(each for each in incidents if result in each["room"])
    assert first["members"][0]["predicted"] == 0
    assert len(paged(incidents)) == pages


def test_the_labels_of_a_target_that_is_first_seen_have_no_past(rng):
    labels = [pod(0) | {"result": result} for result in ("paid", "failed")]
    times, totals = np.arange(0.0, 600, 30), 1e6 + np.arange(20.0)
    scraped = [Scraped({"__name__": "payments_total", **each}, times, totals) for each in labels]
    assert sum(map(len, with_derived_readings(frames_of(scraped, SETTINGS)))) == 40


def test_what_is_added_depends_on_no_batching_and_no_restart(rng):
    scraped = [series(rng, DEPTH, pod(n), 1 + 5 * (n == 4), end=50 * MINUTE) for n in range(5)]
    [frame] = frames_of([*scraped, *with_new_label(rng, "voucher")], SETTINGS)
    frame.position = np.arange(len(frame)) << 20
    whole, parts, siblings = Siblings().step(frame)[0], [], Siblings()
    for part in np.array_split(np.arange(len(frame)), 57):
        parts.append(siblings.step(frame.select(part))[0])
        siblings = Siblings(siblings.save())
    cut = Frame.concat(parts)
    assert len(whole) > len(frame) + 64 and (np.diff(whole.position) > 0).all()
    for column in ("position", "ts", "value", "row_kind"):
        np.testing.assert_array_equal(getattr(cut, column), getattr(whole, column))
