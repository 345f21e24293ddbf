"""Asking another peer for a backtest."""

from collective_services.peers.protocol.messages import CheckInquiry, CheckRequest
from collective_services.peers.sharing import checks
from tests.harness.peers.fleets import WEEK
from tests.harness.peers.offers import PASS, fleet, good_model, offer, ruling
from tests.harness.peers.world import payload_of

ID = "a" * 16


def said(world, kind):
    payloads = (payload_of(envelope) for _, _, envelope in world.captured)
    return [payload for payload in payloads if payload["kind"] == kind]


def with_a_checker(**settings):
    """South has too few readings to judge north's offer. West has plenty, and offers nothing."""
    north, _, west = world = fleet(0, 3600, 3 * WEEK, **settings)
    west.agent.on_reports = without_shapes(west.agent.on_reports)
    return world, offer(north, good_model(world))


def without_shapes(on_reports):
    return lambda reports, now: on_reports(
        [r.model_copy(update={"shapes": {}}) for r in reports], now
    )


def ask(world, kind, **fields):
    south, west = world.peers["south"], world.peers["west"]
    west.local.outbox.clear()
    west.agent.receive(south.local.sign(south.local.make(kind, to="west", **fields)), world.now)
    return payload_of(west.local.outbox.pop()[1])


def test_a_peer_with_too_little_data_asks_one_with_enough():
    world, digest = with_a_checker()
    world.turns()
    assert ruling(world.peers["south"], digest) == ("ACCEPT", "passed a backtest at west")
    assert len(said(world, "check_request")) == 1


def test_a_lost_outcome_is_asked_about_and_never_requested_again():
    world, digest = with_a_checker()
    world.copies = lambda sender, _, envelope: (
        sender != "west" or payload_of(envelope)["kind"] == "hello"
    )
    world.turns()
    (request,) = world.peers["south"].local.state.check_requests.values()
    assert request.status == "unknown"
    world.peers["west"].crash()
    world.copies = lambda *message: payload_of(message[2])["kind"] != "evidence"
    world.turns(4)
    assert request.status == "done"
    assert ruling(world.peers["south"], digest)[0] == "ACCEPT"
    assert len([each for each in said(world, "check_request") if each["offer"] == digest]) == 1


def test_a_repeat_is_free_a_changed_one_conflicts_and_the_allowance_ends():
    world, digest = with_a_checker(known={"checks_per_day": 2})
    world.turns()
    assert ask(world, CheckInquiry, id=ID)["status"] == "never_seen"
    assert ask(world, CheckRequest, id=ID, offer=digest)["status"] == "pending"
    world.turns(1)
    first, second = (ask(world, CheckRequest, id=ID, offer=digest) for _ in range(2))
    assert first["status"] == "done" and first["evidence"] == second["evidence"]
    assert ask(world, CheckRequest, id=ID, offer="f" * 64)["status"] == "conflict"
    assert ask(world, CheckRequest, id="b" * 16, offer=digest)["status"] == "over_allowance"


def test_an_outcome_counts_only_under_the_latest_lease():
    world, digest = with_a_checker()
    world.turns()
    ask(world, CheckRequest, id=ID, offer=digest)
    west = world.peers["west"]
    stale = checks.lease_backtest(west.local)
    assert checks.lease_backtest(west.local) is None
    for _ in range(checks.LEASES_MAX):
        world.now += checks.LEASE_SECONDS + 1
        checks.lease_backtest(west.local)
        checks.finish_backtest(west.local, stale.job, stale.lease, PASS)
    evidence = payload_of(ask(world, CheckInquiry, id=ID)["evidence"])
    assert evidence["finding"]["verdict"] == "UNKNOWN"
