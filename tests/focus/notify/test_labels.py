"""What alerts carry of their series' labels, and silences by matchers."""

import pytest

from collective_services.focus.notify.receivers import AlertmanagerReceiver
from tests.harness.focus.entries import START, FocusDriver, gap, news, progress, silence

PLACED = '{"instance":1,"job":0}'
ALERTMANAGER = {"alertmanager_urls": ["http://alertmanager"]}


def breach(series, at=START):
    return gap(series, at, 0.95, "limit", requested=True, label_text=PLACED)


def posted_labels(driver):
    waiting = driver.focus.outbox.waiting("alertmanager", 100)
    [request] = AlertmanagerReceiver(driver.settings.focus).requests(waiting, START)
    return [alert["labels"] for alert in request.body]


def test_an_alert_has_what_its_members_share_and_keeps_it_to_its_end():
    rooms = {'{namespace="shop"}': {"labels": {"team": "web"}}}
    driver = FocusDriver(focus=ALERTMANAGER, rooms=rooms)
    first, second, late = (
        f"api/a:80/namespace={namespace},path={path},severity=info/load"
        for namespace, path in (("shop", "a"), ("shop", "b"), ("shop", "c"))
    )
    driver.feed(progress(START - 1, 100), breach(first), breach(second), {"type": "flush_alerts"})
    driver.restart()
    driver.feed(gap(late, START + 1, label_text=PLACED))
    driver.feed(*(news("recovered", each, START + 60) for each in (first, second, late)))

    [incident] = driver.incidents
    firing, resolved = posted_labels(driver)
    assert incident["member_count"] == 3
    assert firing == resolved
    assert firing == {
        "job": "api",
        "instance": "a:80",
        "namespace": "shop",
        "exported_severity": "info",
        "team": "web",
        "severity": "critical",
        "room": first.removesuffix("/load"),
        "alertname": "CollectiveIncident",
        "incident_id": incident["incident_id"],
    }


@pytest.mark.parametrize(
    ("late", "label", "value"),
    [
        ("api/a:80/namespace=pay/load", "namespace", "pay"),
        ("api/a:80/namespace=shop/queries", "team", "db"),
        ("api/a:80/namespace=shop/orders", "severity", "critical"),
    ],
)
def test_a_later_series_that_would_be_routed_otherwise_has_its_own_alert(late, label, value):
    rooms = {
        "api": {"labels": {"team": "web"}},
        '{__name__="queries"}': {"labels": {"team": "db"}},
        '{__name__="orders"}': {"priority": "high"},
    }
    driver = FocusDriver(focus=ALERTMANAGER, rooms=rooms)
    for at, series in enumerate(("api/a:80/namespace=shop/load", late)):
        driver.feed(gap(series, START + at, 0.99, label_text=PLACED))
    first, second = posted_labels(driver)
    assert first[label] != value == second[label]


def test_a_storm_takes_no_later_incident_of_another_namespace():
    driver = FocusDriver(focus=ALERTMANAGER)
    driver.feed(progress(START - 1, 100))
    for namespace, hosts in (("shop", range(30)), ("shop", [30]), ("pay", [31])):
        rooms = (f"job{n}/host{n}/namespace={namespace}" for n in hosts)
        driver.feed(*(gap(f"{room}/load", START, 0.99, label_text=PLACED) for room in rooms))
        driver.feed({"type": "flush_alerts"})
    assert [each["namespace"] for each in posted_labels(driver)] == ["shop", "pay"]


def test_a_storm_has_only_what_all_its_incidents_share():
    rooms = {"job0": {"labels": {"team": "web"}, "runbook_url": "https://wiki.example/web"}}
    driver = FocusDriver(focus=ALERTMANAGER, rooms=rooms)
    driver.feed(progress(START - 1, 100))
    driver.feed(*(breach(f"job{n}/host{n}/namespace=shop/load") for n in range(30)))
    driver.feed({"type": "flush_alerts"})

    [alert] = driver.notifications("alertmanager")
    assert alert["incident"]["member_count"] == 30
    assert alert["incident"]["labels"] == {"namespace": "shop"}
    assert alert["incident"]["runbook_url"] is None


def test_a_rooms_own_severity_wins():
    driver = FocusDriver(focus=ALERTMANAGER, rooms={"api": {"labels": {"severity": "page"}}})
    driver.feed(breach("api/a:80/load"))
    assert posted_labels(driver)[0]["severity"] == "page"


def test_a_silence_by_matchers_holds_back_only_what_it_selects():
    driver = FocusDriver(focus=ALERTMANAGER)
    quiet = silence(None, START - 10, 3600, match='{job=~"a.*", namespace="shop"}')
    driver.feed(quiet)
    driver.restart()
    rooms = ("api/a:80/namespace=shop", "api/a:80/namespace=pay", "db/a:80/namespace=shop")
    driver.feed(*(breach(f"{room}/load") for room in rooms))

    assert [each["silenced"] for each in driver.incidents] == [True, False, False]
    assert [each["room"] for each in posted_labels(driver)] == list(rooms[1:])
