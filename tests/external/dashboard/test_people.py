"""Who is signed in, what they may do, and who did what."""

from playwright.sync_api import expect

from tests.external.dashboard.driving import ADMIN, act, break_down, card, publish_all, signed_in
from tests.harness.system import Replica, wait_for


def test_a_reader_of_one_subtree_has_working_pages_and_no_actions(page, system):
    incident = break_down(system, "own/pump")
    break_down(system, "others")
    page.set_extra_http_headers(signed_in("rita"))
    series = "series?room=own/pump&event_type=heat"
    for path in ("", "rooms", "incidents", "gaps", "history", series, f"incidents/{incident}"):
        page.goto("/#/nowhere")
        page.goto(f"/#/{path}")
        expect(page.locator("main table").first).to_be_visible()
        expect(page.locator("main")).not_to_contain_text("Loading")
        expect(page.locator("main")).not_to_contain_text("others")
        expect(page.locator("main button:not(form *), main [role=alert]")).to_have_count(0)
    expect(page.locator("#user")).to_have_text("rita · read in own")
    expect(page.get_by_role("link", name="Peers")).to_have_count(0)


def test_a_reader_of_one_subtree_is_told_of_its_refusals_and_of_a_wider_silence(page, system):
    incident = break_down(system, "own/fan")
    wider = system.post("/silences", match='room=~"own/fan|secret"', duration_seconds=600)
    publish_all(system, {"own/typo": b"{oops", "secret/typo": b"{oops"})
    page.set_extra_http_headers(signed_in("rita"))
    page.goto("/#/health")
    expect(card(page, "Being refused").locator("tbody tr")).to_contain_text(["readings.own.typo"])
    expect(page.locator("main")).not_to_contain_text("secret")
    page.goto(f"/#/incidents/{incident}")
    expect(card(page, "Actions")).to_contain_text("Silenced these rooms, among others")
    expect(page.locator("main")).not_to_contain_text("secret")
    system.http.delete(f"/actions/{wider['action_id']}")


def test_the_audit_names_who_acted_and_who_undid(page, system):
    page.set_extra_http_headers(signed_in("omar"))
    page.goto(f"/#/incidents/{break_down(system, 'audited')}")
    act(page, "Acknowledge")
    act(page, "Undo")
    expect(card(page, "Actions")).to_contain_text("Undone by omar")
    page.goto("/#/audit?room=audited")
    expect(page.locator("tbody tr")).to_contain_text(
        ["omarTook back: Acknowledged audited: heat read 90", "omarAcknowledged audited"]
    )


def test_a_token_that_no_longer_works_asks_to_sign_in_again(page, system):
    assert system.collective("audit", "--config", system.config).returncode == 0
    page.goto("/#/incidents")
    expect(page.locator("#user")).to_have_text("admin")
    page.set_extra_http_headers(signed_in("revoked"))
    expect(page.get_by_role("alert")).to_contain_text("sign in again")
    expect(page.locator("#pulse")).to_have_text("Sign in again")
    page.set_extra_http_headers(signed_in(ADMIN))
    page.get_by_role("button", name="Sign in again").click()
    expect(page.locator("#pulse .badge")).to_be_visible()


def test_the_browsers_own_sign_in_reaches_the_api(browser, system):
    with browser.new_context(http_credentials={"username": "anyone", "password": ADMIN}) as context:
        page = context.new_page()
        page.goto(system.url)
        expect(page.locator("#user")).to_have_text("admin")


def test_a_standby_serves_it_and_its_loss_is_shown(page, system, tmp_path):
    with Replica("focus", system.nats_url, tmp_path, config=system.config) as standby:
        wait_for(lambda: len(system.get("/status")["services"]) == 6)
        page.goto(f"{standby.url}/#/health")
        expect(card(page, "Services").get_by_text("standby")).to_have_count(1)
        standby.stop()
        expect(page.locator("#pulse")).to_have_text("Offline")
        expect(page.get_by_role("alert").first).to_contain_text("may be out of date")
