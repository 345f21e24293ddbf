"""Deploys and maintenance in the stories of the incidents that follow them."""

import pytest

from collective_services.focus.incidents.change_events import CHANGE_EVENTS_MAX
from collective_services.focus.notify.text import message_of
from tests.harness.focus.entries import START, FocusDriver, fault, progress


def change(room, at, text="v2"):
    note = {"room": room, "kind": "deploy", "text": text, "time": at}
    return {"type": "change", "event_id": f"{room}{at}{text}", **note}


@pytest.mark.parametrize("is_noted_first", [True, False])
@pytest.mark.parametrize(
    ("room", "before", "is_told"),
    [
        ("plant", 240, True),
        ("plant/pump", 240, True),
        ("", 240, True),
        ("plant/fan", 240, False),
        ("plant/pu", 240, False),
        ("plant", 4000, False),
        ("plant", -60, False),
    ],
)
def test_a_story_tells_of_a_change_that_it_follows(room, before, is_told, is_noted_first):
    driver = FocusDriver()
    steps = [[change(room, START - before)] * 2, fault()]
    for step in steps if is_noted_first else steps[::-1]:
        driver.feed(*step)
        driver.restart()
    [incident] = driver.incidents
    assert incident["story"].count("It began 4 minutes after a change (deploy") == is_told
    assert ('"v2"' in incident["story"]) == is_told


def test_the_alert_tells_of_the_latest_three():
    driver = FocusDriver(focus={"webhook_url": "http://webhook"})
    driver.feed(*(change("plant", START - 600 + n, f"v{n}") for n in range(5)), *fault())
    story = driver.notifications("webhook")[0]["incident"]["story"]
    assert [f'"v{n}"' in story for n in range(5)] == [False, False, True, True, True]


def test_the_first_to_arrive_make_room():
    driver = FocusDriver()
    driver.feed(*(change("plant", START - n) for n in range(CHANGE_EVENTS_MAX + 1)))
    kept = driver.focus.change_events.between(0, START)
    assert (len(kept), kept[0]["time"]) == (CHANGE_EVENTS_MAX, START - 1)


def test_a_page_tells_of_the_change_even_if_its_story_is_cut():
    room = "kubernetes-pods/namespace=shop/workload=checkout"
    metric = f"{room}/http_server_request_duration_seconds"
    driver = FocusDriver(focus={"webhook_url": "http://127.0.0.1/hook"})
    driver.feed(progress(START, series=50), change(room, START - 240))
    faults = zip(fault(f"{metric}/latency_p50"), fault(f"{metric}/latency_p99"), strict=True)
    driver.feed(*(entry for pair in faults for entry in pair))
    driver.feed(progress(START + 400, series=50))
    [alert] = driver.notifications("webhook")
    told = message_of(alert, "").lines[0]
    assert '"v2"' in told and len(told) < len(alert["incident"]["story"])
