"""With default settings, each fault of a web service pages once, and healthy changes do not."""

import numpy as np
import pytest

from collective_ai.runtime.settings import Settings
from tests.harness.simulations.scraping import pages_of, scrape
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
