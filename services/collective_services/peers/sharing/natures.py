"""Natures as offers: those of this peer's kinds of series go out, and admitted ones are lent.

Such an offer is too easy to get right to earn trust, and only a malformed one costs any.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from pydantic import BaseModel, ValidationError

from collective_ai.runtime.protocol.commands import LendNatures, LentNature
from collective_services.learner.natures import EVENT_TYPES_MAX, usual_nature
from collective_services.peers.local_peer import LocalPeer, audience_of
from collective_services.peers.protocol.records import EXCUSED, BacktestResult, ModelScope, Offer
from collective_services.peers.sharing.admission import is_usable
from collective_services.peers.sharing.findings import offers_of, renew_evidence
from collective_services.peers.sharing.offering import is_current, issue_offer, withdraw
from collective_services.peers.state.agent import PendingEntry
from collective_services.peers.state.survey import SeriesGroup
from collective_services.peers.sync.withdrawals import WithdrawalIndex

NATURE_OFFERS_MAX = 64  # with those that have been renewed, and have yet to expire


class OfferedNature(BaseModel, extra="forbid"):
    """An offer's `model`."""

    nature: LentNature


def exchange(local: LocalPeer) -> None:
    """Bring offers, evidence and the predictor in line with the latest survey."""
    _offer_own(local)
    foreign = offers_of(local, "nature", are_own=False)
    renew_evidence(local, foreign, "natures", partial(_finding, local))
    _lend(local, foreign)


def parsed(offer: Offer) -> LentNature | None:
    try:
        return OfferedNature.model_validate_json(offer.model).nature
    except ValidationError:
        return None


def _offer_own(local: LocalPeer) -> None:
    offers, withdrawn = offers_of(local, "nature", are_own=True), WithdrawalIndex(local)
    latest = {offer.id: (digest, offer) for digest, offer in offers.items()}
    free = NATURE_OFFERS_MAX - len(offers)
    for (root, *kind), groups in _voting_groups(local).items():
        offer_id, nature = local.opaque_id(f"nature {root, kind}"), _nature_of(groups)
        digest, offer = latest.get(offer_id, ("", None))
        audience = audience_of(root, local.settings)
        if offer and withdrawn.covers(offer):
            continue
        if offer and parsed(offer) != nature:
            withdraw(local, digest, "its series no longer agree on it")
        elif offer and is_current(local, offer):
            local.state.records[digest].audience.update(audience)
        elif nature and free > 0:
            free -= 1
            model = OfferedNature(nature=nature).model_dump_json()
            issue_offer(local, offer_id, root, groups[0].scope, model, audience)


def _voting_groups(local: LocalPeer) -> dict[tuple[str, str, str], list[SeriesGroup]]:
    """By a subtree that has their audience, and by event type and tags."""
    shared = sorted({root for peer in local.settings.known.values() for root in peer.share})
    roots = {audience_of(root, local.settings): root for root in reversed(shared)}
    found = defaultdict(list)
    for group in local.state.survey.groups:
        if group.natures and (root := roots.get(group.audience)) is not None:
            found[root, group.scope.event_type, str(group.scope.tags)].append(group)
    return found


def _nature_of(groups: Iterable[SeriesGroup]) -> LentNature | None:
    return usual_nature(group.natures for group in groups)


def _finding(local: LocalPeer, offer: Offer) -> BacktestResult:
    if (nature := parsed(offer)) is None:
        return BacktestResult(verdict="FAIL", reason="the nature is malformed")
    alike = [each for each in local.state.survey.groups if _votes_on(each, offer.scope)]
    if alike and _nature_of(alike) != nature:
        return BacktestResult(verdict="FAIL", reason="its series are not so", figures=EXCUSED)
    reason = "its series are so too" if alike else "its series are too young to say"
    return BacktestResult(verdict="PASS", reason=reason, figures=EXCUSED)


def _votes_on(group: SeriesGroup, scope: ModelScope) -> bool:
    is_alike = (group.scope.event_type, group.scope.tags) == (scope.event_type, scope.tags)
    return is_alike and bool(group.natures)


def _lend(local: LocalPeer, offers: dict[str, Offer]) -> None:
    """An event type on which the offers disagree gets none."""
    said: dict[str, set[LentNature]] = defaultdict(set)
    for digest, offer in offers.items():
        was_lent = offer.scope.event_type in (local.lent_natures or ())
        if is_usable(local, digest, offer, was_lent) and (nature := parsed(offer)):
            said[offer.scope.event_type].add(nature)
    agreed = [(key, said[key].pop()) for key in sorted(said) if len(said[key]) == 1]
    if (natures := dict(agreed[:EVENT_TYPES_MAX])) != local.lent_natures:
        local.lent_natures = natures
        command: LendNatures = {"command": "lend_natures", "source": "peers", "natures": natures}
        local.state.entries.append(PendingEntry(log="input", room="", body=dict(command)))
