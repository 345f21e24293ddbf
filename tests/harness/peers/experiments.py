"""Experiments on what sharing is worth. Tests run them once, and the benchmark on many seeds."""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from collective_ai.consensus import Strategy, Vote, decide
from collective_ai.runtime.times import iso
from collective_services.peers.protocol.messages import VoteReply
from collective_services.peers.protocol.records import Offer
from collective_services.peers.sharing.admission import tier_of
from collective_services.peers.voting import polls
from tests.harness.peers.fleets import CADENCE_SECONDS, DAY, HOUR, WEEK, Pattern, times_between
from tests.harness.peers.world import LearningPeer, World
from tests.harness.timeline import START, name_of

FLOW = "plant/pump/flow"
TURNS_PER_PAUSE = 3


class FleetResult(NamedTuple):
    days: float
    days_alone: float
    veteran_ratio: float
    first_week_ratio: float
    unrelated_ratio: float
    admitted: int
    offers: int
    caught: bool
    caught_alone: bool
    false_gap: bool


def new_peer(times, columns, old=None):
    """A peer that has had these readings, beside one that had `old` before.

    The learners and agents act every three hours for four days, and then twice a day.
    """
    world = World("new", *["old"] * bool(old), kind=LearningPeer, start=times[0])
    peer, elapsed = world.peers["new"], times - times[0]
    peer.first_verdicts = {}  # on the offers of the first day, which may be renewed later
    if old:
        world.peers["old"].readings(*old)
    pauses = np.where(elapsed < 4 * DAY, elapsed // (3 * HOUR), 100 + elapsed // (12 * HOUR))
    for pause in np.unique(pauses):
        chosen = pauses == pause
        world.now = float(times[chosen][-1])
        peer.readings(times[chosen], {path: values[chosen] for path, values in columns.items()})
        world.turns(TURNS_PER_PAUSE)
        for digest, offer in peer.local.records_of(Offer):
            is_open = peer.first_verdicts.get(digest) not in ("ACCEPT", "REJECT")
            if is_open and offer.issuer == "old" and offer.issued < times[0] + DAY:
                peer.first_verdicts[digest] = tier_of(peer.local, digest)
    return peer


def errors_of(peer, path):
    """The absolute error of each forecast."""
    parts = [f.forecasts[f.series == list(f.names).index(name_of(path))] for f in peer.forecasts]
    return np.nan_to_num(np.concatenate([abs(p["predicted"] - p["observed"]) for p in parts]))


def days_to_reach(times, errors, errors_alone, window_days=7):
    """The age from which the next week's error is no more than it is after two weeks alone.

    The error differs between the days of a week, so nothing shorter is a fair comparison.
    """
    ages = (times - times[0]) / DAY

    def mean_from(day, of):
        return of[(ages >= day) & (ages < day + window_days)].mean()

    days = np.arange(0, 14.1, 0.25)
    return next((d for d in days if mean_from(d, errors) <= mean_from(14, errors_alone)), np.inf)


def on_a_fleet(seed):
    """A new pump starts at any hour of the week. Its sister site has three, for three weeks."""
    pattern, start = Pattern(seed), START + np.random.default_rng(seed).integers(168) * HOUR
    past, times = times_between(start - 3 * WEEK, start), times_between(start, start + 3 * WEEK)
    sisters = past, {f"plant/pump{n}/flow": pattern.machine()(past) for n in range(3)}
    strangers = (
        past,
        {path: Pattern(1000 + 3 * seed + n).machine()(past) for n, path in enumerate(sisters[1])},
    )
    machine = pattern.machine()
    values, without_peaks = machine(times), machine(times, peaks=False)
    alone, shared, unrelated = (
        new_peer(times, {FLOW: values}, o) for o in (None, sisters, strangers)
    )
    own, errors = errors_of(alone, FLOW), errors_of(shared, FLOW)

    # The same week's readings, seen at an age of 3.5 days with sharing and of 14 days without.
    earlier, until = times_between(start - 10.5 * DAY, start), times <= start + 10.5 * DAY
    veteran = new_peer(np.r_[earlier, times[until]], {FLOW: np.r_[machine(earlier), values[until]]})
    same_week = slice(-WEEK // CADENCE_SECONDS, None)

    week = times <= start + WEEK
    last_peak = times[week & pattern.in_peak(times)][-1]
    missing = pattern.in_peak(times) & (abs(times - last_peak) < 2 * HOUR)
    faulty = {FLOW: np.where(missing, without_peaks, values)[week]}

    def has_gap(peer):
        found = (datetime.fromisoformat(gap["ts"]).timestamp() for gap in peer.published("GAPS"))
        return any(times[missing][0] <= ts <= times[missing][-1] for ts in found)

    return FleetResult(
        days=days_to_reach(times, errors, own),
        days_alone=days_to_reach(times, own, own),
        veteran_ratio=errors[until][same_week].mean() / errors_of(veteran, FLOW)[same_week].mean(),
        first_week_ratio=errors[week].mean() / own[week].mean(),
        unrelated_ratio=errors_of(unrelated, FLOW).mean() / own.mean(),
        admitted=sum(tier == "ACCEPT" for tier in shared.first_verdicts.values()),
        offers=len(shared.first_verdicts),
        caught=has_gap(new_peer(times[week], faulty, sisters)),
        caught_alone=has_gap(new_peer(times[week], faulty)),
        false_gap=has_gap(shared),
    )


def with_a_liar(seed, accuracy, questions=60):
    """The shares of questions answered rightly by weight and by heads, from the same votes.

    Five peers vote. Four are right with that chance; the fifth says the opposite of the truth,
    with more confidence. Trust starts at 0.5, and nobody is ever told the truth.
    """
    voters, random = ("a", "b", "c", "d", "liar"), np.random.default_rng(seed)
    world = World("asker", *voters)
    asker, right = world.peers["asker"], np.zeros(2)
    for number in range(questions):
        world.now += HOUR
        truth, falsehood = random.permutation(["local", "fleet_wide"]).tolist()
        incident = {"incident_id": str(number), "room": "plant", "members": [], "facts": {}}
        polls.on_incident(
            asker.local, incident | dict.fromkeys(("opened", "paged"), iso(world.now))
        )
        name, poll = list(asker.local.state.polls.items())[-1]
        for voter in voters:
            lies, local = voter == "liar", world.peers[voter].local
            decision = falsehood if lies or random.random() > accuracy else truth
            said = {"decision": decision, "confidence": 0.9 if lies else random.uniform(0.6, 0.9)}
            answer = local.make(VoteReply, to="asker", id=name, reason="", **said)
            asker.agent.receive(local.sign(answer), world.now)
        polls.tick(asker.local)
        votes = [Vote(voter, answer.decision) for voter, answer in poll.answers.items()]
        by_heads = decide(votes, strategy=Strategy.QUORUM).decision
        right += poll.result["decision"] == truth, by_heads == truth
    return right / questions
