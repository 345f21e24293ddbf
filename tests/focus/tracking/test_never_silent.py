"""A breach always alerts, whatever operators did before: from readings to the webhook's queue."""

from itertools import permutations

import numpy as np
import pytest

from collective_ai.runtime.times import iso
from tests.harness.focus.entries import START, FocusDriver, action, fault, gap, news, silence, undo
from tests.harness.timeline import SERIES, Timeline

BREACH = [500.0] * 20


class Site(Timeline):
    """A series near 60, read each second, with an upper limit of 100 and a calm history."""

    def __init__(self, series=SERIES, **room):
        super().__init__(
            rooms={">": {"upper_limit": 100, **room}},
            focus={"webhook_url": "http://127.0.0.1/hook"},
            learner={"refit": False},
        )
        self.series, self._noise = series, np.random.default_rng(1)
        self.near(60, 1500)

    def near(self, level, count):
        self.send(self._noise.normal(level, 0.5, count))

    def send(self, values):
        self.readings(values, every=1, series=self.series)
        self.wait()

    def act(self, verb, **more):
        target = more or {"incident_id": self.incidents[-1]["incident_id"]}
        self.tell_focus(done := action(verb, self.now, **target))
        self.wait(1)
        return done

    def undo(self, done):
        self.tell_focus(undo(done, self.now))
        self.wait(1)

    def silence(self, seconds, room="plant", **more):
        self.tell_focus(done := silence(room, self.now, seconds, **more) | {"time": self.now})
        return done

    def alerts(self, state="open"):
        waiting = (each.body["incident"] for each in self.loop.focus.outbox.waiting("webhook", 99))
        return [each for each in waiting if each["state"] == state]

    @property
    def may_leave(self):
        return list(self.loop.focus.due.queued("webhook", self.now))

    @property
    def breaches(self):
        return [each for each in self.alerts() if "upper limit" in each["headline"]]


def site_that_holds_alerts():
    """From five series up, an alert waits a moment for a storm."""
    site = Site()
    for index in range(5):
        site.reading(1.0, series=f"elsewhere{index}/x")
    site.near(60, 10)
    return site


@pytest.mark.parametrize("marked", [30, 500], ids=["a dip", "a breach"])
def test_a_breach_alerts_after_expect(marked):
    site = Site()
    site.near(marked, 8)
    site.near(60, 300)
    site.act("expect")
    before = len(site.breaches)
    site.send(BREACH)
    assert len(site.breaches) == before + 1


@pytest.mark.parametrize("verb", ["accept", "dismiss", "expect"])
def test_a_breach_that_an_operator_closed_alerts_again_if_it_gets_much_worse(verb):
    site = Site(priority="never")
    site.near(500, 3)
    site.act(verb)
    site.near(520, 100)
    site.restart()
    assert len(site.breaches) == 1
    site.send(np.linspace(520, 2000, 600))
    assert len(site.breaches) == 2


@pytest.mark.parametrize("on_shift", ["hold", "adapt"])
def test_undoing_the_acceptance_of_a_breach_alerts_until_it_is_over(on_shift):
    site = Site(on_shift=on_shift)
    site.near(500, 20)
    site.undo(site.act("accept"))
    site.near(500, 200)
    assert (len(site.breaches), len(site.alerts("closed"))) == (2, 1)
    site.near(60, 400)
    assert len(site.alerts("closed")) == len(site.alerts())


def test_noise_does_not_repeat_a_breach_that_was_dismissed():
    site = Site(priority="never")
    site.send([102.0])
    site.act("dismiss")
    site.near(102, 1000)
    assert len(site.breaches) == 1


def test_a_breach_is_resolved_soon_and_its_length_leaves_out_the_wait_for_calm():
    site = Site()
    site.near(500, 20)
    site.near(60, 20)
    assert site.alerts("closed")[0]["story"].endswith("back to normal after 20 seconds.")


def test_a_frozen_value_alerts_after_a_dip_was_expected():
    site = Site()
    site.near(30, 8)
    site.act("expect")
    site.near(60, 300)
    before = len(site.alerts())
    site.send([59.9] * 600)
    assert "stuck" in site.alerts()[before]["headline"]


@pytest.mark.parametrize("is_acknowledged", [False, True])
@pytest.mark.parametrize("readings", [15, 600], ids=["departed", "settled"])
def test_a_breach_alerts_inside_an_incident_that_has_paged(is_acknowledged, readings):
    site = Site()
    site.near(80, readings)
    [first] = site.alerts()
    if is_acknowledged:
        site.act("acknowledge")
    site.restart()
    site.send(BREACH)
    [breach] = site.breaches
    assert breach["incident_id"] != first["incident_id"] and not breach["acknowledged"]

    site.near(60, 600)
    ids = [sorted(each["incident_id"] for each in site.alerts(s)) for s in ("open", "closed")]
    assert ids[0] == ids[1]


def test_a_breach_alerts_beside_another_series_that_has_paged():
    site = Site()
    site.send(BREACH[:2])
    site.reading(500.0, series="plant/pump/pressure")
    assert ["pressure" in each["headline"] for each in site.breaches] == [False, True]


def test_wavering_about_a_limit_is_one_alert_until_it_is_acknowledged():
    site = Site()
    site.send([101.0, 99.0] * 10)
    assert len(site.alerts()) == 1
    site.act("acknowledge")
    site.send([101.0, 99.0] * 3)
    assert len(site.alerts()) == 2


@pytest.mark.parametrize("seen", [3, 8], ids=["early", "at its end"])
def test_a_spike_marked_while_open_covers_its_like_but_not_a_lasting_shift(seen):
    site = Site()
    site.near(80, seen)
    site.act("expect")
    site.near(80, 8 - seen)
    site.near(60, 600)
    before = len(site.alerts())
    site.restart()
    site.near(80, 12)
    site.near(60, 600)
    assert len(site.alerts()) == before

    site.near(80, 2000)
    assert len(site.alerts()) == before + 1
    assert site.incidents[-1]["state"] == "open"
    assert "marked as expected" not in site.incidents[-1]["story"]


def test_a_long_job_marked_as_expected_pages_when_it_does_not_end():
    site = Site()
    site.near(80, 900)
    site.near(60, 3000)
    site.act("expect", incident_id=site.pages[0]["incident_id"])
    site.near(80, 1500)
    assert len(site.alerts()) == 1
    site.restart()
    site.near(80, 600)
    assert len(site.alerts()) == 2


@pytest.mark.parametrize("skew", [-300, 40])
def test_a_silence_goes_by_the_wall_clock(skew):
    site = Site()

    def send(values):
        for value in values:
            site.reading(value, series="plant/slow/x", ts=site.now + skew)
            site.near(60, 1)

    send([60.0] * 5)
    site.silence(90)
    site.near(60, 60)
    send(BREACH)
    assert not site.breaches
    send(BREACH)
    assert len(site.breaches) == 1


def test_a_silence_holds_back_what_arrived_just_before_it():
    site = Site()
    site.tell_focus(silence("plant", site.now + 5, 600) | {"time": site.now + 5})
    site.send(BREACH[:2])
    assert not site.alerts()


def test_a_silence_stops_an_alert_that_is_held_for_a_storm():
    site = site_that_holds_alerts()
    site.reading(500.0)
    quiet = site.silence(600)
    site.now += 1
    site.send(BREACH)
    assert site.pages and not site.may_leave
    site.undo(quiet)
    site.send(BREACH)
    assert site.may_leave and len(site.breaches) == 1


@pytest.mark.parametrize("series", [1, 8], ids=["alone", "a storm"])
def test_a_held_breach_from_before_a_silence_alerts_after_it_even_if_it_is_over(series):
    site = site_that_holds_alerts()
    site.reading(500.0)
    for index in range(1, series):
        site.reading(500.0, series=f"plant/pump{index}/temperature")
    site.silence(300)
    for index in range(1, series):
        site.reading(60.0, series=f"plant/pump{index}/temperature", ts=site.now + 0.5)
    site.now += 1
    site.near(60, 200)
    assert not site.may_leave
    site.near(60, 200)
    assert site.may_leave and len(site.breaches) == 1


@pytest.mark.parametrize("verb", ["silence", "retire"])
def test_a_held_breach_that_is_over_alerts_when_only_its_neighbour_is_muted(verb):
    site, neighbour = site_that_holds_alerts(), "plant/pump/pressure"
    site.reading(500.0)
    site.reading(500.0, series=neighbour)
    assert len(site.pages) == 1 and not site.may_leave
    if verb == "silence":
        site.silence(3600, room="plant/pump", event_type="pressure")
    else:
        site.tell_focus(action(verb, site.now, room="plant/pump", event_type="pressure"))
    for step in range(1, 40):
        site.reading(60.0, ts=site.now + step / 100)
    site.now += 1
    site.near(60, 60)
    assert site.may_leave and len(site.breaches) == 1


def test_undoing_a_dismissal_sends_nothing_during_a_silence():
    site = Site()
    site.send(BREACH)
    dismissal = site.act("dismiss")
    site.silence(30)
    site.undo(dismissal)
    site.send(BREACH)
    assert len(site.breaches) == 1
    site.send(BREACH)
    assert len(site.breaches) == 2


@pytest.mark.parametrize("undone", ["plant", "plant/pump"])
def test_a_room_stays_retired_while_any_retirement_covers_it(undone):
    site = Site()
    retirements = {room: site.act("retire", room=room) for room in ("plant/pump", "plant")}
    site.undo(retirements.pop(undone))
    site.send([500.0] * 70)
    assert not site.gaps

    site.undo(*retirements.values())
    site.send(BREACH[:1])
    assert len(site.breaches) == 1


def test_a_series_that_began_in_a_retired_room_alerts_once_that_is_undone():
    site = Site()
    retirement = site.act("retire", room="plant")
    site.series = "plant/new/x"
    site.send(BREACH)
    site.act("acknowledge")  # Any entry lets the commands through.
    site.undo(retirement)
    assert not site.alerts()
    site.send(BREACH[:2])
    assert len(site.breaches) == 1


@pytest.mark.parametrize("readings", [20, 600])
@pytest.mark.parametrize("levels", list(permutations((30, 80, 500), 2)), ids=str)
def test_every_page_is_resolved_once_its_series_is_back(levels, readings):
    site = Site()
    for level in (*levels, levels[0]):
        site.near(level, readings)
    site.near(60, 1500)
    assert len(site.alerts("closed")) == len(site.alerts()) > 0


def test_a_shift_is_resolved_though_a_later_one_settled_past_the_limit():
    site = Site()
    for level, readings in ((30, 300), (500, 300), (30, 20), (60, 300)):
        site.near(level, readings)
    assert len(site.alerts("closed")) == len(site.alerts()) > 1


def test_a_return_ends_every_shift_but_not_one_whose_acceptance_was_undone():
    driver = FocusDriver()
    driver.feed(*fault(), news("settled", at=START + 900, actual=95.0))
    driver.feed(undo(driver.act("accept", START + 1000), START + 1100))
    for at in (START + 5000, START + 9000):
        breach = gap(at=at, kind="limit", delta=1.0, actual=500.0, requested=True)
        driver.feed(breach, news("settled", at=at + 900, actual=80.0))
    driver.feed(news("returned", at=START + 12_000, actual=95.0))
    assert [each["state"] for each in driver.incidents] == ["open", "closed", "closed"]


def test_the_end_of_an_earlier_shift_does_not_resolve_a_breach():
    driver = FocusDriver()
    driver.feed(*fault(), news("settled", at=START + 900, actual=95.0))
    driver.feed(gap(at=START + 5000, kind="limit", delta=1.0, actual=500.0, requested=True))
    driver.feed(news("returned", at=START + 5100, actual=500.0))
    assert driver.incidents[1]["state"] == "open"


@pytest.mark.parametrize("outage", [[], [float("nan")] * 100], ids=["silent", "invalid"])
def test_a_series_that_comes_back_with_a_breach_resolves_its_outage(outage):
    site = Site()
    site.send(outage) if outage else site.wait(300)
    [page] = site.alerts()
    site.send(BREACH)
    assert [each["incident_id"] for each in site.alerts("closed")] == [page["incident_id"]]
    assert len(site.breaches) == 1


def test_a_silence_that_is_sent_again_lasts_from_then_and_has_one_undo():
    site = Site()
    first = site.silence(60)
    site.near(60, 50)
    site.silence(60)
    site.restart()
    site.near(500, 50)
    assert not site.alerts()
    site.undo(first)
    site.near(500, 6)
    assert len(site.breaches) == 1


def test_a_silence_from_now_is_no_repeat_of_one_that_is_about_to_begin():
    site = Site()
    site.tell_focus(silence("plant", site.now + 50, 600) | {"time": site.now})
    site.silence(600)
    site.send(BREACH)
    assert not site.alerts()


def test_a_breach_whose_held_alert_was_retired_alerts_if_it_outlasts_the_retirement():
    site = site_that_holds_alerts()
    for _ in range(2):
        site.reading(500.0)
        retirement = site.act("retire", room="plant")
        site.send(BREACH)
        site.undo(retirement)
    assert site.pages and not site.alerts()
    site.send(BREACH)
    assert len(site.breaches) == 1


def test_a_series_that_stopped_while_retired_alerts_soon_after_the_undo():
    site = Site()
    retirement = site.act("retire", room="plant")
    site.wait(86_400)
    site.undo(retirement)
    site.wait(300)
    [page] = site.alerts()
    assert "stopped reporting" in page["headline"] and page["opened"] < iso(retirement["time"] + 60)


def test_a_late_breach_that_began_while_retired_alerts_at_once_after_the_undo():
    site = Site()

    def send_late_breaches(count):
        for _ in range(count):
            site.near(60, 1)
            site.reading(500.0, ts=site.now - 3.5)

    retirement = site.act("retire", room="plant")
    send_late_breaches(40)
    site.undo(retirement)
    send_late_breaches(2)
    assert len(site.breaches) == 1


@pytest.mark.parametrize(
    ("breaches", "level", "readings", "pause"),
    [(12, 500, 2, 120), (6, 5000, 1, 30)],
    ids=["are no cycle", "do not make the usual noise a standstill"],
)
def test_no_page_stays_open_after_repeated_breaches(breaches, level, readings, pause):
    site = Site()
    for _ in range(breaches):
        site.near(level, readings)
        site.near(60, pause)
    site.near(60, 1000)
    assert len(site.alerts("closed")) == len(site.alerts()) == breaches


def test_a_late_reading_of_a_breach_that_a_retirement_hid_alerts_after_the_undo():
    site = Site()
    retirement = site.act("retire", room="plant")
    site.near(500, 10)
    during = site.now - 4.5
    site.near(60, 10)
    site.undo(retirement)
    site.reading(500.0, ts=during)
    site.near(60, 2)
    assert len(site.breaches) == 1
