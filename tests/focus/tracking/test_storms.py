"""One cause is one alert. The log is written by hand, with ticks as a live system has them."""

import random

import pytest

from collective_services.focus.incidents.storm import Storm
from collective_services.focus.notify import outbox
from collective_services.focus.notify.alerts import alert_of, to_repeat
from tests.harness.focus.entries import START, FocusDriver, action, gap, news, progress, undo

HOSTS = [f"host{number}/cpu" for number in range(300)]
LIMIT = {"kind": "limit", "delta": 1.0, "requested": True}


class Deployment(FocusDriver):
    def __init__(self, series=400, **focus):
        super().__init__(focus={"webhook_url": "http://127.0.0.1/hook", **focus})
        self.series, self.now = series, START - 60
        self.feed(progress(self.now, series))

    def play(self, entries, seconds=80):
        """Feed entries in time order, with two ticks a second until so long after the last."""
        for entry in sorted(entries, key=lambda each: each["time"]):
            self._tick_until(entry["time"])
            self.feed(entry)
        self._tick_until(self.now + seconds)

    def _tick_until(self, time):
        while self.now + 0.5 <= time:
            self.now += 0.5
            self.feed(progress(self.now, self.series))

    @property
    def alerts(self):
        incidents = (each["incident"] for each in self.notifications("webhook"))
        return [(each["state"], each["member_count"]) for each in incidents]


def spread(hosts, at=START, seconds=10):
    chance = random.Random(1)
    return [(host, at + chance.uniform(0, seconds)) for host in hosts]


def jump(hosts=HOSTS, at=START, seconds=10, **more):
    more = {"delta": 0.99, "actual": 400.0, "readings_seen": 100_000, **more}
    entries = []
    for host, time in spread(hosts, at, seconds):
        entries.append(gap(host, time, **more))
        entries += [news("ongoing", host, time + age) | {"delta": 0.99} for age in (30, 70, 150)]
    return entries


def stop(hosts=HOSTS, at=START, **more):
    more = {"delta": 0.1, "kind": "silent", "requested": True, **more}
    return [gap(host, time, **more) for host, time in spread(hosts, at)]


def recover(hosts, at):
    return [news("recovered", host, time) for host, time in spread(hosts, at)]


@pytest.mark.parametrize("fault", [jump, stop])
def test_a_fleet_that_fails_together_fires_once_and_resolves_when_all_are_back(fault):
    system = Deployment()
    system.play(fault())
    assert system.alerts == [("open", 300)]
    [alert] = system.notifications("webhook")
    assert alert["incident"]["headline"].startswith("300 series in 300 rooms")
    assert "sensor" not in alert["incident"]["diagnosis"]["summary"]
    assert [alert_of(each) for each in to_repeat(system.focus.store, system.now)] == [alert]
    assert len(system.incidents) == 300
    assert {each["storm_id"] for each in system.incidents} == {alert["incident"]["incident_id"]}

    system.restart()
    system.play(recover(HOSTS[1:], system.now))
    assert system.alerts == [("open", 300)]
    system.play(recover(HOSTS[:1], system.now), seconds=320)
    assert system.alerts == [("open", 300), ("closed", 300)]
    assert to_repeat(system.focus.store, system.now) == []


@pytest.mark.parametrize("dead", [0, 1], ids=lambda index: f"host {index} to page")
def test_a_host_that_stays_down_gets_its_own_alert_when_the_storm_is_over(dead):
    system = Deployment()
    system.play(stop(HOSTS[:40]))
    name = f"{system.incidents[dead]['room']}/cpu"
    system.play(recover([host for host in HOSTS[:40] if host != name], system.now), seconds=210)
    assert system.alerts == [("open", 40), ("closed", 40), ("open", 1)]
    repeats = [alert_of(each)["incident"] for each in to_repeat(system.focus.store, system.now)]
    assert len({each["incident_id"] for each in repeats}) == len(repeats)
    system.play(recover([name], system.now))
    assert system.alerts[3:] == [("closed", 1)]


def test_hosts_that_stop_page_together_long_before_one_would_alone():
    def alerts(hosts):
        system = Deployment()
        system.play(stop(hosts, requested=False))
        return system.alerts

    assert (alerts(HOSTS[:1]), alerts(HOSTS)) == ([], [("open", 300)])


def test_hosts_spread_over_a_slow_scrape_are_all_counted():
    system = Deployment()
    system.play(jump(HOSTS[:100], seconds=60, cadence_seconds=60.0))
    assert system.alerts == [("open", 100)]


@pytest.mark.parametrize(
    "other",
    [
        jump(["db/latency"], START + 3),
        jump(["db/cpu"], START + 3, actual=-300.0),
        jump(["db/cpu"], START + 120),
        stop(["db/cpu"], START + 3),
        [gap("db/cpu", START + 3, **LIMIT)],
        [gap("host7/cpu", START + 50, **LIMIT)],
        [gap("host7/disk", START + 50, **LIMIT)],
    ],
    ids=["type", "direction", "later", "absence", "limit", "limit of a member", "limit beside one"],
)
def test_an_unrelated_fault_gets_its_own_alert(other):
    system = Deployment()
    system.play(jump(HOSTS[:40]) + other)
    assert sorted(system.alerts) == [("open", 1), ("open", 40)]


def test_a_lone_alert_is_held_for_seconds_and_a_breach_for_one():
    system = Deployment()
    system.play([gap("pump/heat", **LIMIT), gap("db/cpu", kind="silent", requested=True)], 1.5)
    assert len(system.alerts) == 1
    system.play([], 3)
    assert len(system.alerts) == 2


@pytest.mark.parametrize(("count", "alerts"), [(20, [("open", 1)] * 20), (21, [("open", 21)])])
def test_breaches_alert_one_by_one_until_they_are_many(count, alerts):
    system = Deployment()
    system.play([gap(host, **LIMIT) for host in HOSTS[:count]])
    system.play([gap("late/cpu", START + 15, **LIMIT)])
    assert system.alerts == [*alerts, ("open", 1)]


@pytest.mark.parametrize("count", [1, 30])
def test_a_page_that_closes_while_it_is_held_still_fires_and_resolves(count):
    system = Deployment()
    gaps = [gap(host, **LIMIT) for host in HOSTS[:count]]
    system.play(gaps + [news("recovered", host, START + 0.2) for host in HOSTS[:count]])
    assert system.alerts == [("open", count), ("closed", count)]


def test_slower_series_behind_the_same_collector_join_without_another_alert():
    system = Deployment()
    late = [gap("slow/disk", START + 250, 0.1, "silent", cadence_seconds=60.0)]
    system.play(stop(HOSTS[:40], requested=False) + late + lasting(HOSTS[:40], START + 200))
    assert system.alerts == [("open", 40)]
    assert system.incidents[-1]["storm_id"]


def lasting(hosts, at):
    return [news("ongoing", host, at) | {"delta": 0.95} for host in hosts]


def test_departures_too_weak_alone_page_together_but_a_few_in_a_large_fleet_do_not():
    def alerts(hosts):
        system = Deployment(series=20_000)
        entries = [gap(host, time, 0.4, readings_seen=100_000) for host, time in spread(hosts)]
        system.play(entries + [news("ongoing", host, START + 40) for host in hosts])
        return system.alerts

    assert (alerts(HOSTS[:10]), alerts(HOSTS)) == ([], [("open", 300)])


def test_one_growing_incident_is_counted_whole_in_its_alert():
    system = Deployment()
    system.play(jump([f"fleet/{host}" for host in HOSTS]))
    assert system.alerts == [("open", 300)]


def test_an_action_on_the_alerts_incident_is_on_the_whole_storm_and_so_is_its_undo():
    system = Deployment()
    system.play(jump(HOSTS[:30]))
    done = action("accept", system.now, incident_id=system.incidents[0]["storm_id"])
    system.play([done])
    assert {each["outcome"] for each in system.incidents} == {"new_normal"}
    assert len(system.notifications("comparator")) == 30

    system.play([undo(done, system.now)])
    assert {each["state"] for each in system.incidents} == {"open"}
    assert system.alerts == [("open", 30), ("closed", 30), ("open", 30)]


def test_a_held_alert_leaves_when_ticks_stall_or_its_incident_is_forgotten():
    system = Deployment()
    system.feed(*stop())
    system.restart()
    system.feed({"type": "flush_alerts"})
    assert system.alerts == [("open", 300)]

    system = Deployment(closed_incidents_max=1)
    for host in HOSTS[:2]:
        system.feed(gap(host, **LIMIT), news("recovered", host))
    assert system.alerts == [("open", 1), ("closed", 1)] * 2


def test_a_storm_of_more_incidents_than_focus_keeps_is_still_one_alert():
    system = Deployment(open_incidents_max=50, closed_incidents_max=50)
    system.play(stop())
    assert [state for state, _ in system.alerts] == ["open"]


def test_a_host_that_has_alerted_alone_does_not_keep_a_weak_storm_from_paging():
    system = Deployment()
    system.play(stop(HOSTS[:1], START - 50) + stop(HOSTS[1:], requested=False))
    assert system.alerts == [("open", 1), ("open", 299)]


def test_a_large_fleet_that_stops_returns_and_jumps_is_two_alerts(monkeypatch):
    """More incidents page than the outbox holds."""
    monkeypatch.setattr(outbox, "ALERTS_MAX", 50)
    system = Deployment(series=len(HOSTS))
    system.play(stop(HOSTS), seconds=20)
    system.play(recover(HOSTS, system.now), seconds=1)
    jumps = [gap(host, time, 0.99) for host, time in spread(HOSTS, system.now)]
    system.play(jumps, seconds=20)
    assert system.alerts == [(state, len(HOSTS)) for state in ("open", "closed", "open")]
    assert not system.focus.outbox.dropped


def test_a_storm_whose_incidents_share_one_room_does_not_count_rooms():
    storm = Storm("a", "", "stopped reporting", *[0.0] * 5, {"a": 500, "b": 14}, {}, {"pods": True})
    assert storm.headline == "514 series in pods stopped reporting at about the same time"
