import pytest

from collective_services.focus.council.diagnosis import diagnose
from collective_services.focus.council.lounge import POSTS_MAX
from collective_services.focus.notify.receivers import AlertmanagerReceiver
from tests.harness.focus.entries import PUMP, START, FocusDriver, fault, gap, news, progress

DAY = 86_400
YESTERDAYS = [
    entry
    for at in (START - 2 * DAY + 200, START - DAY - 300)
    for entry in (gap(PUMP, at, 0.2), news("recovered", PUMP, at + 60))
]


@pytest.mark.parametrize(
    ("entries", "cause", "figure"),
    [
        (fault(kind="stuck"), "sensor_fault", "froze"),
        (fault(actual=0.0), "sensor_fault", "exactly zero"),
        ([*fault(), news("settled", at=START + 400, actual=95.0)], "new_normal", "95 °C"),
        ([*YESTERDAYS, *fault()], "schedule", "2 earlier days"),
        ([gap("plant/pump/flow"), gap(at=START + 20)], "upstream_cause", "first by 20 seconds"),
        ([gap(f"plant/pump{n}/heat") for n in range(4)], "fleet_wide", "4 rooms"),
    ],
)
def test_the_council_names_a_cause_and_its_figures(entries, cause, figure):
    driver = FocusDriver()
    driver.feed(*entries)
    diagnosis = driver.pages[-1]["diagnosis"]
    assert (diagnosis["cause"], diagnosis["outcome"]) == (cause, "ACCEPTED")
    assert figure in diagnosis["summary"]


@pytest.mark.parametrize(
    "other", ["requests/code=503/error_ratio", "latency/pod=a/latency_p50", "latency/traffic"]
)
def test_signals_of_one_workload_show_neither_a_fleet_nor_an_upstream_cause(other):
    driver = FocusDriver()
    for name in ("requests/error_ratio", other):
        driver.feed(gap(f"shop/workload=cart/{name}", delta=1.0, kind="deviation"))
    [incident] = driver.incidents
    diagnosis = diagnose(driver.focus.store.open[incident["incident_id"]])
    assert incident["member_count"] == 2 and not diagnosis["conclusive"]


def test_a_level_that_doubles_is_suspected_until_it_settles():
    driver = FocusDriver()
    driver.feed(gap(delta=0.97, actual=125.0))
    assert driver.messages[-1]["diagnosis"]["cause"] == "sensor_fault"
    driver.feed(news("settled", at=START + 400, actual=125.0))
    assert driver.messages[-1]["diagnosis"]["cause"] == "new_normal"


def test_the_diagnosis_is_in_the_message_that_pages_and_in_the_alert():
    driver = FocusDriver(focus={"alertmanager_urls": ["http://127.0.0.1"]})
    driver.feed(progress(START, 100), gap(delta=0.2), *fault())
    [paged] = [each for each in driver.messages if each["change"] == "paged"]
    assert driver.messages[0]["diagnosis"] is None and paged["diagnosis"]
    latest = driver.messages[-1]  # The alert is held for a moment, in case of a storm.
    driver.feed(progress(START + 400))
    batch = driver.focus.outbox.waiting("alertmanager", 10)
    [request] = AlertmanagerReceiver(driver.settings.focus).requests(batch, START)
    [alert] = request.body
    annotations = alert["annotations"]
    assert annotations["diagnosis"] == latest["diagnosis"]["summary"]


@pytest.mark.parametrize("predicted", [None, "on", True, [1], 0.0, 5e-324, -1e308])
@pytest.mark.parametrize("actual", [None, "off", False, 1e308])
def test_any_value_can_be_diagnosed(predicted, actual):
    driver, entry = FocusDriver(), gap(kind="mismatch", delta=2.0, actual=actual, requested=True)
    entry["gap"] |= {"predicted": predicted, "lower": None, "upper": None}
    driver.feed(entry)
    assert len(driver.pages[0]["diagnosis"]["findings"]) == 5


def test_the_lounge_keeps_its_newest_posts_once_each():
    driver = FocusDriver()
    for number in [*range(POSTS_MAX + 5), POSTS_MAX]:
        driver.feed({"type": "posts", "posts": [{"text": number}]})
    driver.restart()
    assert [post["text"] for post in driver.focus.lounge.posts] == list(range(5, POSTS_MAX + 5))


def test_a_lasting_rise_is_not_called_normal():
    driver = FocusDriver()
    driver.feed(*fault(), news("settled", at=START + 400, actual=95.0))
    summary = driver.pages[-1]["diagnosis"]["summary"]
    assert "unknown cause" in summary and "find the cause before accepting" in summary
    assert "normal" not in summary


def outage(predicted, lower, upper, actual, **more):
    first, still_off = fault(actual=actual, **more)
    first["gap"] |= {"predicted": predicted, "lower": lower, "upper": upper, "delta": 0.999}
    return [first, still_off]


@pytest.mark.parametrize(
    "entries",
    [
        outage(1e-14, -1e-9, 1e-9, 37.0),
        outage(2.0, 0.0, 7.0, 150.0),
        outage(20.0, 12.0, 28.0, 2000.0),
        outage(900.0, 850.0, 950.0, 0.0, is_rate=True),
        outage(1.0, 0.999999, 1.000001, 0.1),
    ],
    ids=["first errors", "more errors", "latency", "traffic stops", "success ratio"],
)
def test_an_outage_in_one_series_is_not_blamed_on_a_sensor(entries):
    driver = FocusDriver()
    driver.feed(*entries)
    diagnosis = driver.pages[0]["diagnosis"]
    assert diagnosis["cause"] != "sensor_fault"
    assert diagnosis["summary"].startswith("The council does not know")
    assert diagnosis["findings"][0]["figures"]["relative_jump"] == 0
    driver.feed(news("recovered", at=START + 400))
    assert driver.pages[0]["diagnosis"]["cause"] == "unknown"


@pytest.mark.parametrize(
    ("entries", "conclusive"),
    [(fault(kind="stuck"), True), (fault(actual=0.0), False), (fault(actual=600.0), False)],
)
def test_a_mere_suspicion_of_a_sensor_is_not_stated_as_the_cause(entries, conclusive):
    driver = FocusDriver()
    driver.feed(*entries)
    diagnosis = driver.pages[0]["diagnosis"]
    assert (diagnosis["cause"], diagnosis["conclusive"]) == ("sensor_fault", conclusive)
    assert ("sensor fault" in diagnosis["summary"]) == conclusive


def test_a_target_that_is_down_is_a_failure_at_the_source():
    driver = FocusDriver()
    down = gap("api/host:80/up", START, 1.0, "invalid")
    down["gap"]["actual"] = 0.0
    driver.feed(down)
    [incident] = driver.focus.store.open.values()
    summary = diagnose(incident)["summary"]
    assert summary.startswith("Probably a failure at the source")
    assert "its target is down" in summary


@pytest.mark.parametrize(("actual", "conclusive"), [(100.0, False), (95.0, True)])
def test_a_quantity_that_is_full_is_not_called_a_broken_sensor(actual, conclusive):
    driver = FocusDriver()
    driver.feed(*fault(actual=actual), gap(at=START + 310, kind="stuck", actual=actual))
    assert driver.pages[-1]["diagnosis"]["conclusive"] == conclusive
