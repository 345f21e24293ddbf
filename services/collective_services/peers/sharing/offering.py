"""This peer's own offers: made from its best-known series, renewed, annotated and withdrawn."""

from collective_ai.runtime.names import split_name
from collective_services.peers.local_peer import LocalPeer, audience_of
from collective_services.peers.protocol.envelope import digest_of
from collective_services.peers.protocol.records import (
    ModelScope,
    Offer,
    OfferEvidence,
    OfferNote,
    OperatorContext,
    Withdrawal,
)
from collective_services.peers.sharing.tasks import OfferedShape
from collective_services.peers.state.sharing import LatestOffer
from collective_services.peers.state.survey import OfferCandidate, SeriesGroup
from collective_services.peers.sync.withdrawals import WithdrawalIndex

OFFERED_SERIES_MAX = 256
# A series has at most this many unexpired offers, which keeps the total within a peer's limit.
VERSIONS_PER_LIFETIME = 3
RENEW_AT = 0.75  # of the life of an offer that is no shape


def due_offers(local: LocalPeer) -> dict[str, tuple[OfferCandidate, SeriesGroup]]:
    """The series to offer now: for the first time, as a renewal, or in a new scope."""
    state, withdrawn = local.state, WithdrawalIndex(local)
    state.offered = {
        n: latest for n, latest in state.offered.items() if latest.digest in state.records
    }
    due, free = {}, OFFERED_SERIES_MAX - len(state.offered)
    for group in state.survey.groups:
        for candidate in group.candidates if group.audience else ():
            latest = state.offered.get(candidate.series)
            offer = local.record(latest.digest, Offer) if latest else None
            if latest is None or offer is None:
                free -= 1
                is_due = free >= 0
            elif withdrawn.covers(offer):
                is_due = candidate.model_version > latest.model_version
            else:
                state.records[latest.digest].audience.update(group.audience)
                is_old = (
                    local.now - offer.issued > local.settings.offer_seconds / VERSIONS_PER_LIFETIME
                )
                has_matured = latest.is_young and not candidate.is_young
                is_due = is_old or has_matured or bool(offer.scope.differences(group.scope))
            if is_due:
                due[candidate.series] = candidate, group
    return due


def offer_shapes(local: LocalPeer, shapes: dict[str, OfferedShape]) -> None:
    for series, (candidate, group) in due_offers(local).items():
        if series in shapes:
            _offer(local, candidate, group, shapes[series])


def choose(local: LocalPeer, series: str) -> None:
    """Offer one series' model from now on, even if it is borrowed or was withdrawn."""
    room = split_name(series)[0]
    if not audience_of(room, local.settings):
        raise ValueError(f"{room} is not shared with any peer")
    if len(local.state.chosen) >= OFFERED_SERIES_MAX:
        raise ValueError(f"a peer offers at most {OFFERED_SERIES_MAX} series")
    local.state.chosen.add(series)
    if latest := local.state.offered.get(series):
        latest.model_version = -1


def _offer(
    local: LocalPeer, candidate: OfferCandidate, group: SeriesGroup, shape: OfferedShape
) -> None:
    source = local.record(shape.derived_from or "", Offer)
    if shape.derived_from and source is None:
        return
    # Versions follow the clock, so that they still rise after this peer has lost its state.
    latest = local.state.offered.get(candidate.series)
    version = max(int(local.now), latest.version + 1 if latest else 1)
    offer_id, room = local.opaque_id(candidate.series), split_name(candidate.series)[0]
    more = {"version": version, "depends": (source.reference,) if source else ()}
    digest = issue_offer(local, offer_id, room, group.scope, shape.model, group.audience, **more)
    local.state.offered[candidate.series] = LatestOffer(
        version=version,
        model_version=candidate.model_version,
        is_young=candidate.is_young,
        digest=digest,
    )
    if source:
        earlier = context_of(local, shape.derived_from or "")
        path = earlier.path if earlier and earlier.path else (source.issuer,)
        annotate(local, digest, OperatorContext(path=tuple(dict.fromkeys((*path, local.name)))))


def issue_offer(
    local: LocalPeer,
    offer_id: str,
    room: str,
    scope: ModelScope,
    model: str,
    audience: tuple[str, ...],
    **more: object,
) -> str:
    """Returns its digest."""
    fields = {"id": offer_id, "version": int(local.now), "room": room, "scope": scope} | more
    expires, sha256 = local.now + local.settings.offer_seconds, digest_of(model.encode())
    offer = local.make(Offer, model=model, sha256=sha256, expires=expires, **fields)
    return local.issue(offer, audience)


def is_current(local: LocalPeer, offer: Offer) -> bool:
    return local.now - offer.issued < RENEW_AT * local.settings.offer_seconds


def withdraw(local: LocalPeer, digest: str, reason: str) -> None:
    """Take back evidence, or an offer with all its earlier versions."""
    stored = local.state.records[digest]
    record, audience = stored.record, set(stored.audience)
    if record.issuer != local.name or not isinstance(record, Offer | OfferEvidence):
        raise ValueError("only an offer or evidence of this peer's own can be withdrawn")
    target, version = (record.id, record.version) if isinstance(record, Offer) else (digest, 0)
    for other, offer in local.records_of(Offer):
        if (offer.issuer, offer.id) == (local.name, target):
            audience |= local.state.records[other].audience
    local.state.chosen -= {s for s in local.state.chosen if local.opaque_id(s) == target}
    for earlier, withdrawal in local.records_of(Withdrawal):
        if (withdrawal.issuer, withdrawal.target) == (local.name, target):
            audience |= local.state.records.pop(earlier).audience
            version = max(version, withdrawal.version)
    local.issue(local.make(Withdrawal, target=target, version=version, reason=reason), audience)


def annotate(local: LocalPeer, digest: str, context: OperatorContext) -> None:
    offer = local.record(digest, Offer)
    if offer is None or offer.issuer != local.name:
        raise ValueError("only an offer of this peer's own can be given context")
    for earlier, note in local.records_of(OfferNote):
        if (note.issuer, note.offer) == (local.name, digest):
            context = context.model_copy(update={"path": note.context.path})
            del local.state.records[earlier]
    local.issue(
        local.make(OfferNote, offer=digest, context=context), local.state.records[digest].audience
    )


def context_of(local: LocalPeer, digest: str) -> OperatorContext | None:
    """The context that an offer's issuer has attached to it."""
    offer = local.record(digest, Offer)
    for _, note in local.records_of(OfferNote):
        if offer and (note.issuer, note.offer) == (offer.issuer, digest):
            return local.unexpired(note.context)
    return None
