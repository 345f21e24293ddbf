"""The Peers page, answered by real peer agents in this process: a linked pair is slow to start."""

from playwright.sync_api import expect

from collective_ai.runtime.times import DAY_SECONDS, WEEK_SECONDS
from collective_services.peers.api import views
from tests.external.dashboard.driving import act, card
from tests.harness.peers.offers import fleet


def serve(page, peer):
    def answer(route):
        parts = route.request.url.partition("?")[0].partition("/api/v1/peers")[2].split("/")
        if route.request.method == "GET":
            found = views.offers(peer.local, 50, 0) if parts[1:] else views.overview(peer.local)
        elif parts[-1] == "withdraw":
            found = peer.operate("withdraw", digest=parts[2], **route.request.post_data_json)
        else:
            asked = route.request.post_data_json
            found = peer.operate("vouch", peer=parts[1], **asked | {"held_up": True})
        route.fulfill(json=found)

    page.unroute_all()
    page.route("**/api/v1/peers**", answer)
    page.goto("/#/peers")
    page.reload()


def test_borrowers_withdrawals_and_a_fall_in_trust_are_explained(page):
    north, south = world = fleet(3 * WEEK_SECONDS, 1.5 * DAY_SECONDS)
    world.turns()
    (offer,) = south.offers("north")
    for _ in range(3):
        south.operate("vouch", peer="north", held_up=True, context="offers", reason="known")
    serve(page, south)
    expect(card(page, "Offers")).to_contain_text(offer["digest"][:12])
    expect(card(page, "Offers")).to_contain_text("1 seriesplant/pump flow")
    act(page, "Vouch", context="handoffs", reason="it took a room")
    expect(page.get_by_role("status")).to_contain_text("Overall trust in north is now 0.84")
    row = card(page, "Why trust moved").get_by_role("row").filter(has_text="it took a room")
    expect(row).to_contain_text("Trust in handoffs rose, but is below the overall 0.84")
    expect(card(page, "Why trust moved").get_by_text("below the overall")).to_have_count(1)

    serve(page, north)
    act(page, "Withdraw", reason="a bad sensor")
    expect(card(page, "Offers")).to_contain_text("Withdrawn: a bad sensor")
