"""With default settings, each fault of a web service pages once, and healthy changes do not."""

from collections import Counter

import numpy as np
import pytest

from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.messages import BACKFILL_HEADER
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.metric_defaults import is_outlier
from collective_services.sensor.rows import Decoded
from collective_services.tools.replay.derivation import with_derived_readings
from collective_services.tools.replay.loop import Loop
from tests.harness.sensor.wire import HttpPath
from tests.harness.simulations.scraping import START, frames_of, pages_of, scrape
from tests.harness.simulations.services import FAULTS, Event, Service

FAULT_AT, FAULT_SECONDS = 1200.0, 600.0


def five_pods(seed):
    service = Service("checkout", np.random.default_rng(seed), daily_swing=0.2)
    service.scale_to(5, -3600.0)
    return service


def pages_for(service, interval=15.0, seconds=2400.0, **settings):
    settings = Settings(learner={"refit": False}, **settings)
    return pages_of(scrape(service, seconds, interval, service.rng), settings)


def with_fault(kind, seed):
    service = five_pods(seed)
    pod = service.pods[2].name if kind in ("slow_pod", "down") else ""
    service.events.append(Event(kind, FAULT_AT, FAULT_AT + FAULT_SECONDS, pod))
    return service, pod


@pytest.mark.parametrize("interval", [5.0, 15.0, 60.0])
@pytest.mark.parametrize("kind", sorted(FAULTS.keys() - {"disk"}))
def test_a_fault_pages_once_within_five_minutes_and_resolves(kind, interval):
    service, pod = with_fault(kind, seed=int(interval))
    [page] = pages_for(service, interval)
    assert 0 < page.time - FAULT_AT <= 300
    assert "checkout" in page.text and pod in page.text
    assert any(words in page.text for words in FAULTS[kind])
    assert 0 <= page.closed - (FAULT_AT + FAULT_SECONDS) <= 300


@pytest.mark.parametrize("fold_pods", [False, True])
def test_a_rollout_a_scale_up_and_blips_page_nobody(fold_pods):
    service = five_pods(1)
    service.roll_out(1800.0)
    service.scale_to(10, 4000.0)
    service.events += [
        Event("error_blip", 3000, 3040),
        Event("latency_blip", 3300, 3340),
        Event("failed_scrape", 3600, 3630, service.pods[6].name),
    ]
    sensor = {"prometheus": {"fold_pods": fold_pods}}
    assert pages_for(service, seconds=5400.0, sensor=sensor) == []


def test_a_page_quotes_the_full_size_of_a_fault():
    [page] = pages_for(with_fault("new_code", seed=15)[0])
    assert float(page.text.split(" read ")[1].split(" %")[0]) == pytest.approx(5, rel=0.3)


def test_a_pod_that_is_slow_from_its_birth_pages():
    service = five_pods(2)
    service.scale_to(6, FAULT_AT)
    service.pods[-1].speed = 2.0
    [page] = pages_for(service)
    assert service.pods[-1].name in page.text and "its siblings" in page.text
    assert page.time - FAULT_AT <= 300 and page.closed is None


@pytest.mark.parametrize("kind", ["down", "slow_pod"])
def test_one_pod_is_not_lost_among_folded_ones(kind):
    service, pod = with_fault(kind, seed=3)
    [page] = pages_for(service, sensor={"prometheus": {"fold_pods": True}})
    assert pod in page.text


def test_a_workload_that_is_wholly_down_is_one_page():
    service = five_pods(4)
    service.events.append(Event("down", FAULT_AT, FAULT_AT + FAULT_SECONDS))
    [page] = pages_for(service)
    assert "target is down" in page.text and page.closed


def test_a_priority_of_the_users_wins():
    service, _ = with_fault("slow_pod", seed=5)
    assert pages_for(service, rooms={"checkout": {"priority": "never"}}) == []


def test_a_blip_does_not_last_by_staying_in_the_look_back():
    service = five_pods(6)
    service.rate = 8.0
    service.events += [Event("latency_blip", 1200, 1240), Event("error_blip", 1800, 1840)]
    assert pages_for(service) == []


def test_history_that_is_published_alerts_nobody():
    service, _ = with_fault("slow_pod", seed=7)
    service.events.append(Event("errors", 2000, 2400))
    settings = Settings(learner={"refit": False}, focus={"webhook_url": "http://127.0.0.1:1/"})
    path, loop = HttpPath(settings), Loop(settings)
    path.arrival, path.headers = START + 3600, {BACKFILL_HEADER: "true"}
    for frame in frames_of(scrape(service, 3600, 15, service.rng), settings):
        list(loop.feed(path.store(Decoded(frame, [], Counter())).frame))
    for seconds in range(0, 1800, 60):
        loop.tick(path.arrival + seconds)
    store = loop.focus.store
    incidents = [*store.open.values(), *store.closed.values()]
    assert sum(each.paged is not None for each in incidents) >= 2
    assert not store.storms and all(each.alerted_arrival is None for each in incidents)


@pytest.mark.parametrize("age", [300, 1500, 7200])
@pytest.mark.parametrize("seconds", [360, 1200, 2400, 3600])
def test_a_filling_disk_pages_once_before_it_is_full(seconds, age):
    service = five_pods(8)
    service.events.append(Event("disk", age, age + seconds))
    [page] = pages_of(scrape(service, age + seconds + 1800, 15.0, service.rng)[-1:])
    assert "node_filesystem_avail_bytes" in page.text and age < page.time < age + 0.8 * seconds
    assert -15 < page.closed - (age + seconds) < 300


def test_one_large_file_pages_nobody():
    service = five_pods(8)
    disk = scrape(service, 5400, 15.0, service.rng)[-1]
    disk.values[240:] -= 0.4 * disk.values[240]
    assert pages_of([disk]) == []


def test_unrelated_services_in_one_job_are_no_siblings():
    service = five_pods(9)
    for pod, speed in zip(service.pods, (0.2, 0.5, 1, 2, 4), strict=True):
        pod.speed = speed
    assert pages_for(service, 60.0) == []


def pages_without_buckets(service, seconds=2400.0):
    scraped = scrape(service, seconds, 15.0, service.rng)
    return pages_of([each for each in scraped if "le" not in each.labels])


@pytest.mark.parametrize("seed", [10, 11])
def test_a_slow_pod_pages_by_its_mean_if_latency_has_no_buckets(seed):
    service = five_pods(seed)
    pod = service.pods[2]
    service.events.append(Event("latency_blip", FAULT_AT, FAULT_AT + FAULT_SECONDS, pod.name))
    [page] = pages_without_buckets(service)
    assert pod.address in page.text and "_mean" in page.text
    assert 0 < page.time - FAULT_AT <= 300 and page.closed


def test_a_blip_pages_nobody_if_latency_has_no_buckets():
    service = five_pods(0)
    service.events.append(Event("latency_blip", 1800, 1840))
    assert pages_without_buckets(service) == []


@pytest.mark.parametrize("seed", [12, 13])
def test_a_rollout_pages_nobody_if_latency_has_no_buckets(seed):
    service = five_pods(seed)
    service.roll_out(1800.0)
    service.scale_to(10, 4000.0)
    assert pages_without_buckets(service, 5400.0) == []


@pytest.mark.parametrize(
    ("kind", "severity"), [("traffic_gone", "critical"), ("down", "high"), ("new_code", "high")]
)
def test_severity_follows_what_users_lose(kind, severity):
    [page] = pages_for(with_fault(kind, seed=15)[0], seconds=1600.0)
    assert page.severity == severity


@pytest.mark.parametrize("seed", range(6))
def test_errors_on_all_pods_name_no_pod(seed):
    service = five_pods(seed)
    service.events.append(Event("error_blip", 400, 900))
    frames = frames_of(scrape(service, 900, 15.0, service.rng), Settings())
    names = {name for frame in with_derived_readings(frames) for name in frame.names}
    rooms = {split_name(name)[0] for name in names if is_outlier(*split_name(name))}
    assert [room.rpartition("/")[2] for room in rooms] == ["code=500"]


def test_errors_on_one_pod_name_it():
    service = five_pods(0)
    service.events.append(Event("error_blip", 400, 900, service.pods[1].name))
    [page] = pages_for(service, seconds=900.0)
    assert service.pods[1].name in page.text and page.time - 400 <= 180


def relabelled(scraped, label, ok, failed):
    """With another label in place of `code`."""
    for each in scraped:
        labels = dict(each.labels)
        if code := labels.pop("code", None):
            labels |= {label: failed if code.startswith("5") else ok, "route": f"r{code[1:]}"}
        if code != "404":
            yield each._replace(labels=labels)


@pytest.mark.parametrize(
    ("label", "ok", "failed", "named"),
    [
        ("result", "hit", "failure", "error_ratio"),
        ("success", "true", "false", "error_ratio"),
        ("reply", "200", "500", "reply=500"),
        ("cause", "", "timeout", "cause=timeout"),
    ],
)
def test_errors_page_under_any_label(label, ok, failed, named):
    service = five_pods(14)
    service.error_ratio = 0.005
    service.events.append(Event("error_blip", FAULT_AT, FAULT_AT + FAULT_SECONDS))
    scraped = scrape(service, 1800.0, 15.0, service.rng)
    scraped = [each for each in scraped if "duration" not in each.labels["__name__"]]
    [page] = pages_of(relabelled(scraped, label, ok, failed))
    assert named in page.text and 0 < page.time - FAULT_AT <= 300


@pytest.mark.parametrize(("metric", "pages"), [("export_job", 1), ("http_client", 0)])
def test_a_mean_that_no_signal_speaks_for_pages_unless_it_is_of_calls_to_others(metric, pages):
    service = five_pods(15)
    scraped = scrape(service, 1800.0, 15.0, service.rng)
    for up in [each for each in scraped if each.labels["__name__"] == "up"]:
        seconds = service.rng.normal(2, 0.05, len(up.times)) * np.where(up.times < FAULT_AT, 1, 5)
        for end, each in (("sum", seconds), ("count", np.ones_like(seconds))):
            labels = up.labels | {"__name__": f"{metric}_duration_seconds_{end}"}
            scraped.append(up._replace(labels=labels, values=each.cumsum()))
    assert [f"{metric}_duration" in each.text for each in pages_of(scraped)] == [True] * pages
