import pytest

from collective_ai.runtime.settings import Settings, SettingsError
from collective_ai.runtime.settings.matchers import parse_matchers
from collective_services.focus.io.monitoring import FocusMonitor
from collective_services.focus.notify import outbox
from tests.harness.focus.entries import START, FocusDriver, gap, news, progress

URL = "json://127.0.0.1/s3cret"
ROOMS = {
    "plant": {"labels": {"team": "plant", "site": "north"}},
    "plant.boiler": {
        "labels": {"team": "steam"},
        "priority": "high",
        "runbook_url": "https://wiki.example/boiler",
    },
    "lab": {"priority": "never"},
}
BOILER, PUMP, LAB, POD = "plant/boiler/t", "plant/pump/t", "lab/oven/t", "api/pod=a,zone=eu/t"


def breach(series, at=START):
    return gap(series, at, 1.0, "limit", requested=True)


def driver_for(**routes):
    receivers = [{"name": name, "url": URL, **route} for name, route in routes.items()]
    return FocusDriver(rooms=ROOMS, receivers=receivers)


def warnings(driver):
    return FocusMonitor(driver.settings, driver.focus).warnings()


@pytest.mark.parametrize(
    ("route", "heard"),
    [
        ({}, [BOILER, PUMP, LAB, POD]),
        ({"rooms": ["plant/pump", "lab.>"]}, [PUMP, LAB]),
        ({"rooms": "*.boiler.t"}, [BOILER]),
        ({"priority": "high"}, [BOILER]),
        ({"priority": "normal"}, [BOILER, PUMP, POD]),
        ({"priority": ["low"]}, [LAB]),
        ({"match": 'site="north", team!="steam"'}, [PUMP]),
        ({"match": {"team": "steam", "site": "north"}}, [BOILER]),
        ({"match": ["zone=eu", 'event_type="t"']}, [POD]),
        ({"match": 'room=~"plant/.*"', "priority": "high"}, [BOILER]),
    ],
)
def test_a_receiver_gets_the_pages_and_resolutions_of_its_routes(route, heard):
    driver = driver_for(team=route)
    for at, series in enumerate((BOILER, PUMP, LAB, POD)):
        driver.feed(breach(series, START + 900 * at), news("recovered", series, START + 900 * at))
    rooms = [each["room"] for each in driver.notifications("team")]
    assert rooms == [series.rpartition("/")[0] for series in heard for _ in range(2)]


def test_an_incident_has_its_rooms_labels_and_runbook():
    driver = driver_for()
    driver.feed(breach(BOILER))
    [incident] = driver.pages
    assert incident["labels"] == {"team": "steam", "site": "north"}
    assert incident["runbook_url"] == "https://wiki.example/boiler"


def test_a_series_that_joins_later_brings_its_own_receiver():
    driver = driver_for(steam={"match": "team=steam"}, plant={"match": "team=plant"})
    driver.feed(breach(BOILER), gap(PUMP, START + 10))
    driver.restart()
    driver.feed(*(news("recovered", each, START + 60) for each in (BOILER, PUMP)))
    for name in ("steam", "plant"):
        assert [each["incident"]["state"] for each in driver.notifications(name)] == [
            "open",
            "closed",
        ]


def test_a_storm_goes_once_to_each_receiver_of_its_rooms_and_shows_a_failure_on_each():
    driver = driver_for(a={"rooms": "host7"}, b={"rooms": "host29"}, c={"rooms": "plant"})
    driver.feed(progress(START, 100), *(breach(f"host{n}/cpu") for n in range(30)))
    driver.feed(progress(START + 30, 100))
    assert [len(driver.notifications(name)) for name in "abc"] == [1, 1, 0]

    ids = [driver.focus.outbox.waiting("a", 1)[0].notification_id]
    driver.feed(
        {"type": "delivery_failed", "notification_ids": ids, "error": "x", "is_final": True}
    )
    assert {each.delivery["a"]["state"] for each in driver.focus.store.open.values()} == {"failed"}
    assert "1 page could not be delivered to a (" in str(warnings(driver))


def test_a_page_that_matches_no_receiver_is_a_warning_until_it_is_acknowledged():
    driver = driver_for(steam={"match": "team=steam"})
    driver.feed(breach(PUMP))
    assert "1 page matched no receiver" in str(warnings(driver))
    driver.act("acknowledge")
    assert not warnings(driver)


def test_a_page_that_overflows_or_loses_its_receiver_is_marked(monkeypatch):
    monkeypatch.setattr(outbox, "ALERTS_MAX", 2)
    driver = driver_for(old={})
    driver.feed(*(breach(f"host{n}/cpu") for n in range(3)))
    assert "were waiting" in driver.incidents[0]["delivery"]["old"]["error"]
    assert "1 page could not be delivered" in str(warnings(driver))

    driver.settings = driver_for(new={}).settings
    driver.restart()
    assert "3 pages could not be delivered to old" in str(warnings(driver))


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ('{team="db", env=~"prod|staging"}', True),
        ('env=~"pro"', False),
        ('env!~"dev.*",', True),
        ('missing=""', True),
        ('missing!=""', False),
        ("team = 'db'", True),
        (r'note="a, \"b\""', True),
        (r'env=~"\w+"', True),
    ],
)
def test_matchers_read_as_in_prometheus(text, matches):
    labels, matchers = {"team": "db", "env": "prod", "note": 'a, "b"'}, parse_matchers(text)
    assert all(each.matches(labels) for each in matchers) == matches
    assert parse_matchers([str(each) for each in matchers]) == matchers


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ('name = "webhook"', "is taken"),
        ('name = "a"\nurl_env = "X"', "give one of"),
        ('name = "a"\nmatch = "team"', "bad matcher"),
        ('name = "a"\nmatch = "team==db"', "bad matcher"),
        ('name = "a"\nmatch = "team=~("', "bad regular expression"),
        ('name = "a"\npriority = "urgent"', "priority"),
    ],
)
def test_a_bad_receiver_is_refused_without_showing_its_url(tmp_path, lines, cause):
    (path := tmp_path / "settings.toml").write_text(f'[[receivers]]\nurl = "{URL}"\n{lines}')
    with pytest.raises(SettingsError, match=cause) as raised:
        Settings.load(path)
    assert "s3cret" not in str(raised.value)


def test_no_pattern_and_no_text_takes_long_to_match_or_parse():
    """With backtracking, either would outlast any test."""
    [matcher] = parse_matchers('pod=~"(a+)+b"')
    assert not matcher.matches({"pod": "a" * 500})
    assert matcher.matches({"pod": "aab"})
    with pytest.raises(ValueError, match="bad matcher"):
        parse_matchers("pod=" + " " * 100_000 + "a'")


def test_patterns_are_those_of_prometheus():
    [matcher] = parse_matchers(r"""city=~'(?i)\pL[[:alpha:]].*'""")
    assert matcher.matches({"city": "Örebro\nnorth"})
    with pytest.raises(ValueError, match="bad regular expression"):
        parse_matchers('pod=~"(?!canary).*"')
