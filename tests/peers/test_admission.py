"""What is admitted, what never is, and what a withdrawal undoes."""

import json
from base64 import b64encode

import numpy as np
import pytest

from collective_services.peers.core import PeerAgent
from collective_services.peers.protocol.envelope import digest_of, public_hex, seal, signed_bytes
from collective_services.peers.protocol.records import (
    Offer,
    OfferEvidence,
    Reference,
    Withdrawal,
)
from collective_services.peers.sharing.policy import default_policy
from tests.harness.peers.fleets import DAY, WEEK, times_between
from tests.harness.peers.offers import FLOW, PASS, SCOPE, fleet, good_model, offer, ruling
from tests.harness.peers.world import key_of, payload_of, settings_of


def vouch(peer, digest, finding=PASS):
    local = peer.local
    fields = {"offer": digest, "scope": SCOPE, "finding": finding, "expires": local.now + DAY}
    return local.issue(local.make(OfferEvidence, **fields), ("north", "south", "west"))


def envelope_of(peer, digest):
    return peer.local.state.records[digest].envelope.encode()


def test_a_new_site_starts_warm_from_an_old_one():
    north, south = world = fleet(3 * WEEK, 1.5 * DAY)
    world.turns()
    (taken,) = south.offers("north")
    assert ruling(south, taken["digest"]) == ("ACCEPT", "passed a backtest at south")
    assert taken["decision"]["policy"] == digest_of(default_policy().encode())
    assert taken["decision"]["evidence"] == (taken["evidence"][0]["digest"],)
    assert (taken["used_by"], south.origin(FLOW)["offer"]) == (1, taken["digest"])
    assert south.local.trust_in("north") == 0.6
    assert north.origin(FLOW) is None

    south.restart()
    assert south.offers("north") == [taken]
    north.operate("withdraw", digest=taken["digest"][:8], reason="a bad sensor")
    world.turns()
    assert ruling(south, taken["digest"]) == ("REJECT", "withdrawn by its issuer")
    assert south.origin(FLOW) is None
    assert "rolled_back" in [model["decision"] for model in south.published("MODELS")]


def test_accept_then_requalify_then_reject_and_roll_back():
    north, south, west = world = fleet(0, 1.5 * DAY, 1.5 * DAY)
    source = offer(
        north, good_model(world), id="1" * 16, scope=SCOPE.model_copy(update={"unit": "l"})
    )
    needs = (north.local.record(source, Offer).reference,)
    derived = offer(west, good_model(world), depends=needs)
    world.turns()
    assert ruling(south, derived)[0] == "ACCEPT"
    assert south.origin(FLOW)["offer"] == derived

    south.restart(settings_of("south", ["north", "west"], tags={"plant": {"firmware": "2"}}))
    world.turns()
    assert ruling(south, derived)[0] == "REQUALIFY"
    assert "the scope differs in tag firmware" in ruling(south, derived)[1]
    assert south.origin(FLOW)["offer"] == derived

    world.copies = lambda sender, to, _: sender != "west"
    north.operate("withdraw", digest=source, reason="")
    world.turns()
    assert ruling(south, derived) == ("REJECT", f"depends on a rejected offer: {needs[0]}")
    assert south.origin(FLOW) is None


def test_a_borrowed_model_is_passed_on_only_by_choice_and_then_depends_on_its_source():
    north, south, west = world = fleet(3 * WEEK, 1.5 * DAY, 0)
    world.turns()
    assert not west.offers("south")
    south.operate("offer", room="plant/pump", event_type="flow")
    world.turns()
    (source,), (derived,) = west.offers("north"), west.offers("south")
    assert derived["depends"] == [source["reference"]]
    assert derived["context"]["path"] == ("north", "south")
    north.operate("withdraw", digest=source["digest"], reason="")
    world.turns()
    assert west.offers("south")[0]["withdrawn"]


def forged(world, digest):
    payload = json.dumps(payload_of(envelope_of(world.peers["north"], digest))).encode()
    return seal(payload, "north", key_of("west"))


def for_another(world, digest):
    payload = json.dumps(payload_of(envelope_of(world.peers["north"], digest))).encode()
    return seal(payload, "west", key_of("west"))


def altered(world, digest):
    envelope = envelope_of(world.peers["north"], digest)
    payload = json.dumps(payload_of(envelope) | {"version": 2}).encode()
    return json.dumps(json.loads(envelope) | {"payload": b64encode(payload).decode()}).encode()


def with_another_model(world, digest):
    payload = payload_of(envelope_of(world.peers["north"], digest)) | {"model": "{}"}
    return seal(json.dumps(payload).encode(), "north", key_of("north"))


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (forged, "bad_signature"),
        (altered, "bad_signature"),
        (for_another, "wrong_issuer"),
        (with_another_model, "malformed"),
        (lambda *_: seal(b"{}", "east", key_of("east")), "unknown_signer"),
        (lambda *_: b'{"signatures": [7]}', "malformed"),
        (lambda *_: b"\xff" * 100, "malformed"),
    ],
)
def test_what_is_not_its_issuers_word_is_refused(spoil, reason):
    north, south, _ = world = fleet(0, DAY, 0)
    digest = offer(north, good_model(world))
    envelope = spoil(world, digest)
    north.local.state.records[digest].envelope = envelope.decode("latin-1")
    assert south.agent.receive(envelope, world.now).reason == reason
    world.turns(5)
    assert not south.offers("north")


def test_an_oversized_offer_is_refused():
    north, south = world = fleet(0, DAY)
    offer(north, good_model(world, padding="x" * 200_000))
    world.turns(5)
    assert not south.offers("north") and south.local.state.refused["oversized"]


def test_an_offer_that_was_taken_back_cannot_be_played_again():
    north, south = world = fleet(0, DAY)
    digest = offer(north, good_model(world))
    north.operate("withdraw", digest=digest, reason="")
    world.turns(5)
    assert south.agent.receive(envelope_of(north, digest), world.now).reason == "replayed"
    assert not south.offers("north")


def test_an_expired_offer_is_not_admitted():
    north, south = world = fleet(0, 1.5 * DAY)
    digest = offer(north, good_model(world), expires=world.now + 100)
    world.turns(10)
    assert ruling(south, digest)[0] == "ACCEPT"
    world.turns(12)
    assert ruling(south, digest) == ("REQUALIFY", "the offer expired")


def test_only_its_issuer_can_withdraw_an_offer():
    north, south, west = world = fleet(0, 1.5 * DAY, 0)
    digest = offer(north, good_model(world))
    west.local.issue(west.local.make(Withdrawal, target="0" * 16, version=9), ["south"])
    world.turns()
    assert ruling(south, digest)[0] == "ACCEPT"


def test_a_pass_counts_from_a_trusted_third_peer_and_never_from_the_producer():
    north, south, west = world = fleet(0, 3600, 0)
    digest = offer(north, good_model(world))
    vouch(north, digest)
    world.turns(6)
    assert ruling(south, digest)[0] == "REQUALIFY"
    evidence = vouch(west, digest)
    world.turns(6)
    assert ruling(south, digest) == ("ACCEPT", "passed a backtest at west")
    south.operate("vouch", peer="west", held_up=False, context="evidence", reason="")
    world.turns(1)
    assert ruling(south, digest)[0] == "REQUALIFY"
    south.operate("vouch", peer="west", held_up=True, context="evidence", reason="")
    west.operate("withdraw", digest=evidence, reason="")
    world.turns(6)
    assert ruling(south, digest)[0] == "REQUALIFY"


@pytest.mark.parametrize(
    "spoil",
    [
        lambda model: model | {"band": 1e9},
        lambda model: model | {"template": [np.nan] * 672},
        lambda model: model | {"template": [model["template"]] * 2},
        lambda model: model | {"period_seconds": "soon"},
        lambda model: model | {"origin": "0"},
        lambda model: [model],
    ],
)
def test_a_malformed_model_is_not_kept_and_costs_trust(spoil):
    north, south, west = world = fleet(0, 1.5 * DAY, 0)
    digest = offer(north, spoil(good_model(world)))
    vouch(west, digest)
    world.turns()
    assert ruling(south, digest) == ("REJECT", "failed a backtest at south")
    assert south.origin(FLOW) is None
    assert (
        south.local.trust_in("north", "offers") <= 0.3 >= south.local.trust_in("west", "evidence")
    )


@pytest.mark.parametrize(("bins_late", "slack_bins"), [(37, 0), (0, 16)])
def test_a_shape_that_does_not_suit_is_rejected_and_costs_no_trust(bins_late, slack_bins):
    north, south = world = fleet(0, 1.5 * DAY)
    template = np.roll(good_model(world)["template"], bins_late).tolist()
    digest = offer(north, good_model(world, template=template, slack_bins=slack_bins))
    world.turns()
    assert ruling(south, digest) == ("REJECT", "failed a backtest at south")
    assert south.origin(FLOW) is None
    assert south.local.trust_in("north", "offers") == 0.5


def test_a_surprise_that_every_model_missed_counts_against_nobody():
    north, south = world = fleet(0, 0)
    times = times_between(world.now - 2 * DAY, world.now)
    values = world.pattern.machine()(times)
    values[[-30, -10]] += 5000
    south.readings(times, {FLOW: values})
    digest = offer(north, good_model(world))
    world.turns()
    assert ruling(south, digest)[0] != "REJECT"
    assert south.local.trust_in("north") >= 0.5


def test_such_a_surprise_does_not_cost_a_series_its_loan():
    north, south = world = fleet(0, 0)
    times = times_between(world.now - 1.5 * DAY, world.now + DAY)
    values, is_past = world.pattern.machine()(times), times <= world.now
    values[-10] += 5000
    south.readings(times[is_past], {FLOW: values[is_past]})
    digest = offer(north, good_model(world), expires=world.now + WEEK)
    world.turns()
    world.now = float(times[-1])
    south.readings(times[~is_past], {FLOW: values[~is_past]})
    world.turns(4)
    assert south.origin(FLOW)["offer"] == digest
    assert south.local.trust_in("north") > 0.5


@pytest.mark.parametrize("ends", [(0, 0), (-WEEK, 0)], ids=["sent twice", "an outage"])
def test_a_series_keeps_its_cadence(ends):
    (north,) = world = fleet(0)
    for end in ends:
        times = times_between(world.now + end - DAY, world.now + end)
        north.readings(times, {FLOW: world.pattern.machine()(times)})
    world.turns(1)
    assert not north.local.state.survey.groups[0].scope.differences(SCOPE)


def test_missing_and_cyclic_dependencies_are_unknown():
    north, south = world = fleet(0, 1.5 * DAY)
    sha256 = digest_of(json.dumps(good_model(world)).encode())
    a, b, c = (Reference(issuer="north", id=n * 16, version=1, sha256=sha256) for n in "abc")
    cyclic = [offer(north, good_model(world), id=x.id, depends=(y,)) for x, y in ((a, b), (b, a))]
    lonely = offer(north, good_model(world), depends=(c,))
    world.turns()
    assert all(ruling(south, digest)[1].startswith("a dependency is cyclic") for digest in cyclic)
    assert ruling(south, lonely) == ("UNKNOWN", f"a dependency is missing: {c}")


def test_a_lost_link_blocks_admission_and_the_peers_converge_afterwards():
    north, south = world = fleet(0, 1.5 * DAY)
    first = offer(north, good_model(world))
    world.turns()
    world.cut()
    world.turns(4, 100)
    assert ruling(south, first) == ("UNKNOWN", "its issuer has not been heard from lately")
    assert south.origin(FLOW)["offer"] == first
    old_hello = next(e for _, to, e in world.captured if to == "south")
    assert south.agent.receive(old_hello, world.now).reason == "replayed"

    north.operate("withdraw", digest=first, reason="")
    second = offer(north, good_model(world), version=2)
    world.mend()
    world.turns()
    tiers = [
        d["tier"] for o in south.offers() if o["digest"] == first for d in o["earlier_decisions"]
    ]
    assert (ruling(south, first)[0], tiers[0]) == ("REJECT", "UNKNOWN")
    assert south.origin(FLOW)["offer"] == second


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ('decision := {"tier": "REJECT", "reasons": [input.offer.room]}', ("REJECT", 'a "room"')),
        ('decision := {"tier": "YES"}', ("UNKNOWN", "the policy failed: its decision is not")),
        ("other := 1", ("UNKNOWN", "the policy failed: data.collective.admission.decision")),
        ("decision := {{", ("UNKNOWN", "the policy failed: it does not compile")),
    ],
)
def test_a_new_policy_decides_again(policy, expected):
    north, south = world = fleet(0, 1.5 * DAY, known={"share": ['a "room"']})
    digest = offer(north, good_model(world), room='a "room"')
    world.turns(8)
    south.restart(policy=f"package collective.admission\n{policy}")
    world.turns(1)
    tier, reasons = ruling(south, digest)
    assert tier == expected[0] and reasons.startswith(expected[1])


@pytest.mark.parametrize("known", [{"take_models": False}, {"public_key": "0" * 64}])
def test_a_peer_that_is_no_longer_permitted_takes_its_models_with_it(known):
    north, south = world = fleet(0, 1.5 * DAY)
    digest = offer(north, good_model(world))
    world.turns()
    south.restart(settings_of("south", ["north"], known=known))
    world.turns(2)
    assert ruling(south, digest) == ("REJECT", "its issuer is not permitted to offer models")
    assert south.origin(FLOW) is None


def test_nothing_of_an_unshared_room_leaves():
    north, south = world = fleet(3 * WEEK, 1.5 * DAY)
    south.restart(settings_of("south", ["north"], known={"share": []}))
    times = times_between(world.now - 3 * WEEK, world.now)
    north.readings(times, {"secret/pump/heat": world.pattern.machine()(times)})
    world.turns()
    assert south.origin(FLOW)
    said = [(sender, payload_of(envelope)) for sender, _, envelope in world.captured]
    assert {payload["kind"] for sender, payload in said if sender == "south"} == {"hello"}
    assert not any(word in json.dumps(said) for word in ("secret", "heat"))


def test_context_goes_only_to_a_peer_that_is_trusted_enough():
    north, south, west = world = fleet(0, 0, 0)
    digest = offer(north, good_model(world))
    north.operate("annotate", digest=digest, context={"lesson": "mind the weekend"})
    for _ in range(2):
        north.operate("vouch", peer="west", held_up=False, context="votes", reason="")
    world.turns(6)
    assert south.offers()[0]["context"]["lesson"] == "mind the weekend"
    assert west.offers()[0]["context"] is None


def test_a_peer_with_a_new_key_is_heard_once_that_is_pinned():
    north, south = world = fleet(0, 0)
    north.operate("withdraw", digest=offer(north, good_model(world)), reason="")
    north.agent = PeerAgent(north.settings, key_of("new"), None, north.agent.save())
    south.restart(settings_of("south", ["north"], known={"public_key": public_hex(key_of("new"))}))
    world.turns(4)
    assert south.local.is_fresh("north")


def test_what_is_signed_is_dsse():
    assert signed_bytes("a/b", b"hello world") == b"DSSEv1 3 a/b 11 hello world"


def test_offers_of_a_distrusted_peer_are_not_admitted_until_it_earns_trust_again():
    north, south = world = fleet(0, 1.5 * DAY)
    for _ in range(3):
        south.operate("vouch", peer="north", held_up=False, context="offers", reason="")
    digest = offer(north, good_model(world))
    world.turns()
    assert ruling(south, digest) == ("REQUALIFY", "its issuer's offers are trusted too little")
    assert south.origin(FLOW) is None
    assert south.local.trust_in("north", "offers") == 0.15  # The backtest still ran, and passed.
    for _ in range(2):
        south.operate("vouch", peer="north", held_up=True, context="offers", reason="")
    world.turns(3)
    assert south.origin(FLOW)["offer"] == digest
