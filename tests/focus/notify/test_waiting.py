"""Alerts that must wait in the outbox: for a silence to end, or for Alertmanager to notify."""

import asyncio
import time

import pytest

from collective_ai.runtime.times import iso
from collective_services.focus.actions.rules import OperatorRules
from collective_services.focus.notify import alerts, due
from collective_services.focus.notify.io import notifier
from tests.harness.focus.entries import PUMP, START, FocusDriver, gap, news, progress, silence, undo
from tests.harness.focus.notifying import notifying
from tests.harness.receiver import Receiver

FIRING_SECONDS = 0.6


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    for name in ("RETRY_SECONDS_MIN", "RETRY_SECONDS_MAX", "RECHECK_SECONDS"):
        monkeypatch.setattr(notifier, name, 0.01)
    monkeypatch.setattr(alerts, "REPEAT_SECONDS", 0.02)


def breach(series=PUMP):
    return gap(series, time.time(), 1.0, "limit", requested=True)


def driver_for(receiver):
    urls = {"webhook_url": f"{receiver.url}/hook", "alertmanager_urls": [receiver.url]}
    return FocusDriver(focus={"alertmanager_firing_seconds": FIRING_SECONDS, **urls})


def at_alertmanager(receiver):
    posted = (alert for body in receiver.bodies("/api/v2/alerts") for alert in body)
    return [(each["labels"]["room"], each["endsAt"] > iso(time.time() + 60)) for each in posted]


async def test_a_silence_holds_back_a_page_that_waits_for_a_retry_and_no_other():
    with Receiver() as receiver:
        receiver.status, driver = 503, driver_for(receiver)
        driver.feed(breach(), breach("shop/cpu"))
        async with notifying(driver.settings, driver.focus, driver.feed) as until:
            await until(lambda: receiver.refused >= 4)
            driver.feed(quiet := silence("plant", time.time(), 3600))
            await asyncio.sleep(0.2)  # for the requests on their way
            receiver.status = 200
            await until(lambda: len(at_alertmanager(receiver)) > 3 and receiver.bodies("/hook"))
            assert "plant" not in str([body for _, _, body in receiver.posts])
            driver.feed(undo(quiet, time.time()))
            await until()
    assert [body["incident"]["room"] for body in receiver.bodies("/hook")] == ["shop", "plant/pump"]
    assert ("plant/pump", True) in at_alertmanager(receiver)


def storm_under_a_silence(seconds):
    driver = FocusDriver(focus={"webhook_url": "http://127.0.0.1/hook"})
    breaches = (gap(f"plant/{n}/heat", START, 1.0, "limit", requested=True) for n in range(50))
    driver.feed(progress(START - 1, 50), *breaches, progress(START + 20, 50))
    driver.feed(quiet := silence("plant", START + 20, seconds))
    return driver, quiet, lambda age: len(list(driver.focus.due.queued("webhook", START + age)))


def test_a_storms_series_are_not_walked_at_every_look_at_its_silenced_alert(monkeypatch):
    driver, quiet, count_due = storm_under_a_silence(3600)
    asked, ask = [], OperatorRules._silence
    monkeypatch.setattr(OperatorRules, "_silence", lambda *given: asked.append(1) or ask(*given))
    assert not any(count_due(20 + look / 100) for look in range(20))
    assert len(asked) <= 2 * 50
    driver.feed(undo(quiet, START + 20.2))
    assert count_due(20.2) == 1


def test_a_waiting_alert_leaves_as_its_silence_ends():
    *_, count_due = storm_under_a_silence(1)
    assert [count_due(20.9), count_due(21)] == [0, 1]


def test_a_waiting_alert_leaves_soon_after_a_series_joins_that_is_not_silenced():
    driver = FocusDriver(focus={"webhook_url": "http://127.0.0.1/hook"})
    driver.feed(gap("plant/pump/heat", START, 1.0, "limit", requested=True))
    driver.feed(silence("plant/pump", START, 3600, event_type="heat"))
    assert not list(driver.focus.due.queued("webhook", START))
    driver.feed(gap("plant/pump/flow", START + 1))
    assert len(list(driver.focus.due.queued("webhook", START + due.REMEMBER_SECONDS))) == 1


async def test_a_page_fires_in_alertmanager_for_a_time_that_counts_from_its_delivery():
    with Receiver() as receiver:
        receiver.status, driver = 503, driver_for(receiver)
        driver.feed(breach(), news("recovered", at=time.time()))
        async with notifying(driver.settings, driver.focus, driver.feed) as until:
            await asyncio.sleep(FIRING_SECONDS)
            receiver.status, began = 200, time.time()
            await until(lambda: ("plant/pump", False) in at_alertmanager(receiver))
    assert time.time() - began >= FIRING_SECONDS
    assert at_alertmanager(receiver)[0] == ("plant/pump", True)


async def test_what_an_operator_closes_is_resolved_in_alertmanager_at_once():
    with Receiver() as receiver:
        driver = FocusDriver(focus={"alertmanager_urls": [receiver.url]})
        driver.feed(breach())
        driver.act("dismiss", time.time())
        async with notifying(driver.settings, driver.focus, driver.feed) as until:
            await asyncio.wait_for(until(lambda: not driver.focus.outbox.queue("alertmanager")), 10)
    assert at_alertmanager(receiver)[:2] == [("plant/pump", True), ("plant/pump", False)]


@pytest.mark.parametrize("is_silenced", [False, True])
def test_a_page_that_is_handed_to_a_peer_alerts_there(is_silenced):
    sender, peer = (FocusDriver(focus={"webhook_url": "http://127.0.0.1/hook"}) for _ in range(2))
    sender.feed(breach(), *[silence("plant", time.time(), 60)] * is_silenced)
    handoff = {"id": "1", "room": "plant", "peer": "south"}
    parcel = sender.focus.handoff.export_room("plant", time.time())
    sender.feed({"type": "incidents_out", **handoff})
    peer.feed({"type": "incidents_in", **handoff, **parcel}, progress(time.time()))

    def states(driver):
        return [body["incident"]["state"] for body in driver.notifications("webhook")]

    assert (states(sender), states(peer)) == (["open", "closed"], [] if is_silenced else ["open"])
    peer.feed(progress(time.time() + 70), news("recovered", at=time.time() + 80))
    assert states(peer) == ["open", "closed"]
