"""Health names the cause of a trouble at once, and clears when it is over."""

import re
import signal

import pytest
from playwright.sync_api import expect

from tests.external.dashboard.driving import CONFIG, Site, card, publish, publish_all
from tests.harness.receiver import Receiver
from tests.harness.system import NatsServer, System, wait_for

AT_ONCE_MS = 10_000


class OwnSite(Site):
    """One that is empty, whose NATS can be paused, and whose webhook refuses every alert."""

    def __init__(self, folder, server, webhook):
        self.server, webhook.status = server, 400
        config = f'{CONFIG}[focus]\nwebhook_url = "{webhook.url}"\n[rooms.oven]\nupper_limit = 9'
        System.__init__(self, folder, "--no-refit", config=config, nats_url=server.url)

    def status_text(self):
        return " ".join(self.collective("status", "--config", self.config).stdout.split())


@pytest.fixture
def site(tmp_path):
    with (
        NatsServer(tmp_path / "nats") as server,
        Receiver() as webhook,
        OwnSite(tmp_path, server, webhook) as site,
    ):
        yield site


def service(page, name):
    return card(page, "Services").get_by_role("row").filter(has_text=name)


def test_each_trouble_is_named_and_then_clears(page, site):
    """One timeline, so that the refusal has time to clear while the others come and go."""
    refuse_input(page, site)
    pause_the_predictor(page, site)
    pause_nats(page, site)
    miss_a_page(page, site)
    expect(card(page, "Being refused")).to_have_count(0)
    expect(page.locator("main .notice")).to_have_count(0)
    expect(page.locator("main .figures")).to_contain_text("Live")


def refuse_input(page, site):
    page.goto(f"{site.url}/#/")
    publish(site, "plant/pump", b"{oops")
    hint = card(page, "Refused input")
    expect(hint).to_contain_text("readings.plant.pump", timeout=AT_ONCE_MS)
    page.goto(f"{site.url}/#/health")
    refused = card(page, "Being refused")
    expect(refused).to_contain_text("readings.plant.pump")
    expect(refused).to_contain_text("not valid JSON")
    expect(page.locator("main .figures")).to_contain_text("1 warning")


def pause_the_predictor(page, site):
    publish_all(site, {f"plant/{number}/heat": 1 for number in range(50)})
    site.wait_for_readings(50)
    with site.paused("predictor"):
        publish_all(site, {f"plant/{number}/heat": 2 for number in range(200)})
        expect(service(page, "predictor")).to_contain_text("down")
        expect(service(page, "predictor").get_by_role("cell").last).to_have_text("200 readings")
        expect(page.locator("main .figures")).to_contain_text(re.compile(r"Backlog2\d\d"))
        assert "readings waiting: 200 " in f"{site.status_text()} "
    expect(service(page, "predictor")).to_contain_text("working")
    site.wait_for_readings(250)


def pause_nats(page, site):
    wait_for(lambda: site.get("/status")["ready"])
    site.server.process.send_signal(signal.SIGSTOP)
    try:
        found = wait_for(lambda: not (now := site.get("/status"))["ready"] and now)
        assert (found["nats"], found["stopped"]) == ("silent", [])
        expect(service(page, "NATS")).to_contain_text("not answering")
        expect(card(page, "Services").get_by_text("unknown")).to_have_count(5)
        assert "warning: NATS" in site.status_text()
    finally:
        site.server.process.send_signal(signal.SIGCONT)
    expect(card(page, "Services").get_by_text("working", exact=True)).to_have_count(6)


def miss_a_page(page, site):
    publish(site, "oven/heat", 500)
    missed = card(page, "Pages that never arrived")
    expect(missed).to_contain_text("400")
    [webhook] = site.get("/status")["missed_pages"]
    site.post(f"/incidents/{webhook['incident_id']}/acknowledge")
    expect(missed).to_have_count(0)
