"""From the core's outbox through the real senders to a mail server and to stand-ins."""

import re
import socket
import time
from contextlib import ExitStack

import pytest
from apprise import NotifyBase
from apprise.plugins.slack import NotifySlack
from typer.testing import CliRunner

from collective_services.focus.io.monitoring import FocusMonitor
from collective_services.focus.notify.io import notifier
from collective_services.tools.cli import app
from tests.harness.focus.entries import PUMP, START, FocusDriver, fault, gap, news, silence, undo
from tests.harness.focus.notifying import notifying
from tests.harness.focus.services import Mailbox, Ntfy, Opsgenie, PagerDuty, Slack, Teams
from tests.harness.receiver import Receiver

pytestmark = pytest.mark.filterwarnings("ignore:Unverified HTTPS")
HOUR = 3600


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(notifier, "RETRY_SECONDS_MIN", 0.005)
    monkeypatch.setattr(notifier, "RETRY_SECONDS_MAX", 0.02)
    for service in (NotifyBase, NotifySlack):
        monkeypatch.setattr(service, "throttle", lambda *_, **__: None)


@pytest.fixture
def services(monkeypatch, tmp_path):
    made = [Mailbox(), Slack(monkeypatch), Teams(tmp_path), Ntfy(), PagerDuty(monkeypatch)]
    with ExitStack() as stack:
        yield {type(each).__name__.lower(): stack.enter_context(each) for each in made}


def driver_for(services, **settings):
    receivers = [{"name": name, "url": each.apprise_url} for name, each in services.items()]
    return FocusDriver(receivers=receivers, **settings)


def running(driver):
    return notifying(driver.settings, driver.focus, driver.feed)


def breach(series=PUMP):
    return gap(series, START, 1.0, "limit", requested=True)


async def test_a_page_and_its_resolution_arrive_and_actions_take_effect(services):
    rooms = {"plant": {"labels": {"team": "pumps"}, "runbook_url": "https://wiki.example/pump"}}
    driver = driver_for(services, rooms=rooms, focus={"dashboard_url": "https://c.example"})

    async def counts_after(*entries):
        driver.feed(*entries)
        await until()
        return {len(each.messages) for each in services.values()}

    def passing(at):
        return [*fault(at=at), news("recovered", at=at + 400)]

    async with running(driver) as until:
        assert await counts_after(*passing(START)) == {2}
        expectation = driver.act("expect", START + 500)
        assert await counts_after(*passing(START + HOUR)) == {2}
        quiet = silence("plant", START + 2 * HOUR, HOUR)
        assert await counts_after(undo(expectation), quiet, *fault(at=START + 2 * HOUR)) == {2}
        assert await counts_after(undo(quiet), news("ongoing", at=START + 2.2 * HOUR)) == {3}
        dismissal = driver.act("dismiss", START + 2.3 * HOUR)
        assert await counts_after() == {4}
        assert await counts_after(undo(dismissal, START + 2.4 * HOUR)) == {5}

    first, last = (driver.incidents[at]["incident_id"] for at in (0, -1))
    actions = ["trigger", "resolve", "trigger", "resolve", "trigger"]
    assert services.pop("pagerduty").messages == list(
        zip(actions, [first] * 2 + [last] * 3, strict=True)
    )
    for service in services.values():
        (title, text), (resolution, _), *_ = service.messages
        assert "plant/pump: temperature read 95 °C" in title and "Resolved" in resolution
        assert f"https://c.example/#/incidents/{first}" in text
        assert "https://wiki.example/pump" in text and "pumps" in text
    assert {each["state"] for each in driver.focus.store.get(last).delivery.values()} == {"sent"}


@pytest.mark.parametrize("scheme", ["opsgenie", "jira"])
async def test_a_page_is_closed_by_its_alias_after_a_restart(scheme, monkeypatch):
    with Opsgenie(monkeypatch, scheme) as service:
        driver = driver_for({scheme: service})
        for entry in (breach(), news("recovered")):
            driver.feed(entry)
            driver.restart()
            async with running(driver) as until:
                await until()
    (_, _, page), (path, headers, _) = service.posts
    assert page["alias"] == driver.incidents[0]["incident_id"]
    assert path == f"/v2/alerts/{page['alias']}/close?identifierType=alias"
    assert headers["Authorization"] == "GenieKey s3cretApiKey"


async def test_a_series_name_stays_text(services):
    name = "<!channel> & <at>all< [x](y) *b* @here\r\nBcc: x@example.com"
    driver = driver_for(services)
    driver.feed(breach(f"plant/{name}"))
    async with running(driver) as until:
        await until()

    [mail], line = services["mailbox"].mails, name.replace("\r\n", " ")
    assert not mail["Bcc"] and not mail.get_body(("html",))
    for plain in ("mailbox", "ntfy"):
        assert all(line in text for text in services[plain].messages[0])
    for text in services["slack"].messages[0]:
        assert "&lt;!channel&gt; &amp; " in text and "@here" not in text
    for text in services["teams"].messages[0]:
        assert r"\[x\]\(y\) \*b\*" in text and "<at>" not in text


async def test_a_long_queue_goes_as_digests_that_name_every_page():
    with Ntfy() as ntfy:
        driver = driver_for({"ntfy": ntfy})
        driver.feed(*(breach(f"host{n}/cpu") for n in range(100)))
        async with running(driver) as until:
            await until()
    assert [title for title, _ in ntfy.messages] == ["20 pages"] * 5
    named = re.findall(r"host(\d+):", "".join(text for _, text in ntfy.messages))
    assert named == [str(n) for n in range(100)]


async def test_a_receiver_that_hangs_delays_no_other_and_a_backlog_keeps_each_incidents_order():
    with socket.create_server(("127.0.0.1", 0)) as hung, Receiver() as receiver:
        address = f"127.0.0.1:{hung.getsockname()[1]}"
        driver = FocusDriver(
            receivers=[{"name": "hung", "url": f"json://{address}"}],
            focus={
                "webhook_url": f"{receiver.url}/hook",
                "alertmanager_urls": [f"http://{address}", receiver.url],
                "alertmanager_firing_seconds": 0,
            },
        )
        for n in range(40):
            driver.feed(breach(f"host{n}/cpu"), news("recovered", f"host{n}/cpu"))
        began = time.monotonic()
        async with running(driver) as until:
            await until(lambda: sum(driver.focus.outbox.sizes().values()) == 80)
        assert time.monotonic() - began < 8 and driver.focus.outbox.sizes()["hung"] == 80
    for incident in driver.incidents:
        about = (b for b in receiver.bodies("/hook") if b["incident"]["room"] == incident["room"])
        assert [each["status"] for each in about] == ["firing", "resolved"]


@pytest.mark.parametrize("name", ["webhook", "alertmanager", "ntfy"])
async def test_a_refused_page_shows_on_its_incident_and_in_status(name):
    with Ntfy() as ntfy, Receiver() as receiver:
        ntfy.status = receiver.status = 400
        urls = {"webhook_url": receiver.url, "alertmanager_urls": [receiver.url]}
        driver = driver_for({"ntfy": ntfy}, focus=urls)
        driver.feed(breach())
        async with running(driver) as until:
            await until()
    driver.restart()
    monitor = FocusMonitor(driver.settings, driver.focus)
    assert driver.incidents[0]["delivery"][name] == {"state": "failed", "error": "status 400"}
    assert f"1 page could not be delivered to {name} (status 400)" in str(monitor.warnings())
    driver.act("acknowledge")
    assert not monitor.warnings()


@pytest.mark.parametrize(("status", "state"), [(400, "failed"), (500, "retrying")])
@pytest.mark.parametrize("name", ["webhook", "alertmanager"])
async def test_an_alert_that_a_receiver_will_not_take_blocks_no_other(name, status, state):
    with Receiver() as receiver:
        receiver.status_for = lambda body: status if "host1" in str(body) else 200
        urls = {"webhook_url": receiver.url, "alertmanager_urls": [receiver.url]}
        driver = FocusDriver(focus=urls)
        driver.feed(*(breach(f"host{n}/cpu") for n in range(4)))
        incidents = driver.focus.store.open.values()
        async with running(driver) as until:
            await until(
                lambda: (
                    [each.delivery[name]["state"] for each in incidents]
                    == ["sent", state, "sent", "sent"]
                )
            )


def test_alerts_test_tries_every_receiver_and_fails_if_one_does(tmp_path, monkeypatch):
    with Mailbox() as mailbox, Ntfy() as ntfy, Receiver() as receiver:
        monkeypatch.setenv("MAIL_URL", mailbox.apprise_url)
        (tmp_path / "ntfy").write_text(ntfy.apprise_url + "\n")
        (config := tmp_path / "settings.toml").write_text(f"""
            focus.webhook_url = "{receiver.url}/hook"
            focus.alertmanager_urls = ["{receiver.url}"]
            receivers = [
                {{ name = "mail", url_env = "MAIL_URL", rooms = ["elsewhere"] }},
                {{ name = "phone", url_file = "{tmp_path / "ntfy"}" }},
            ]
        """)

        def run(*words):
            result = CliRunner().invoke(app, ["alerts", "test", "--config", str(config), *words])
            assert "s3cret" not in result.output
            return result.exit_code, result.output

        assert run() == (0, "alertmanager: sent\nwebhook: sent\nmail: sent\nphone: sent\n")
        assert "this is a test alert" in mailbox.messages[0][0]
        ntfy.status = 403
        assert run("phone") == (1, "phone: failed (status 403)\n")
        (tmp_path / "ntfy").write_text("nothing://s3cret")
        code, output = run()
        assert code == 1 and "the URL of the receiver phone" in output
