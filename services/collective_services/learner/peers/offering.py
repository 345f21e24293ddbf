"""This peer's own offers: made from its best-known series, renewed, annotated and withdrawn."""

from collective_ai.names import split_name
from collective_services.learner.peers.envelope import digest_of
from collective_services.learner.peers.exchange import Withdrawn
from collective_services.learner.peers.records import Context, Evidence, Note, Offer, Withdrawal
from collective_services.learner.peers.site import Site
from collective_services.learner.peers.state import Offered
from collective_services.learner.peers.survey import Exemplar, Stock

OFFERED_SERIES_MAX = 256
# A line has at most this many unexpired versions, which keeps all lines within a peer's limit.
VERSIONS_PER_LIFETIME = 3


def renew_offers(site: Site) -> None:
    withdrawn = Withdrawn(site)
    for stock in site.memory.survey.stocks:
        for exemplar in stock.exemplars if stock.audience else ():
            line_id = site.opaque_id(exemplar.series)
            line = site.memory.offered.get(line_id)
            offer = site.record(line.digest, Offer) if line else None
            if line is None or offer is None:
                live = sum(
                    line.digest in site.memory.records for line in site.memory.offered.values()
                )
                is_due = live < OFFERED_SERIES_MAX
            elif withdrawn.has(line.digest, offer):
                is_due = exemplar.model_version > line.model_version
            else:
                site.memory.records[line.digest].audience.update(stock.audience)
                is_old = (
                    site.now - offer.issued > site.settings.offer_seconds / VERSIONS_PER_LIFETIME
                )
                is_due = is_old or bool(offer.scope.differences(stock.scope))
            if is_due:
                _offer(site, line_id, exemplar, stock)


def _offer(site: Site, line_id: str, exemplar: Exemplar, stock: Stock) -> None:
    source = site.record(exemplar.derived_from or "", Offer)
    # Versions follow the clock, so that they still rise after this peer has lost its state.
    line = site.memory.offered.get(line_id)
    version = max(int(site.now), line.version + 1 if line else 1)
    offer = site.make(
        Offer,
        id=line_id,
        version=version,
        room=split_name(exemplar.series)[0],
        model=exemplar.model,
        sha256=digest_of(exemplar.model.encode()),
        scope=stock.scope,
        depends=(source.reference,) if source else (),
        expires=site.now + site.settings.offer_seconds,
    )
    digest = site.issue(offer, stock.audience)
    site.memory.offered[line_id] = Offered(
        version=version, model_version=exemplar.model_version, digest=digest
    )
    if source:
        earlier = context_of(site, exemplar.derived_from or "")
        path = earlier.path if earlier and earlier.path else (source.issuer,)
        annotate(site, digest, Context(path=tuple(dict.fromkeys((*path, site.name)))))


def withdraw(site: Site, digest: str, reason: str) -> None:
    """Take back evidence, or an offer with all its earlier versions."""
    held = site.memory.records[digest]
    record, audience = held.record, set(held.audience)
    if record.issuer != site.name or not isinstance(record, Offer | Evidence):
        raise ValueError("only an offer or evidence of this peer's own can be withdrawn")
    target, version = (record.id, record.version) if isinstance(record, Offer) else (digest, 0)
    for earlier, withdrawal in site.held(Withdrawal):
        if (withdrawal.issuer, withdrawal.target) == (site.name, target):
            audience |= site.memory.records.pop(earlier).audience
            version = max(version, withdrawal.version)
    site.issue(site.make(Withdrawal, target=target, version=version, reason=reason), audience)


def annotate(site: Site, digest: str, context: Context) -> None:
    offer = site.record(digest, Offer)
    if offer is None or offer.issuer != site.name:
        raise ValueError("only an offer of this peer's own can be given context")
    for earlier, note in site.held(Note):
        if (note.issuer, note.offer) == (site.name, digest):
            context = context.model_copy(update={"path": note.context.path})
            del site.memory.records[earlier]
    site.issue(site.make(Note, offer=digest, context=context), site.memory.records[digest].audience)


def context_of(site: Site, digest: str) -> Context | None:
    """What an offer's issuer says about it."""
    offer = site.record(digest, Offer)
    for _, note in site.held(Note):
        if offer and (note.issuer, note.offer) == (offer.issuer, digest):
            return site.unexpired(note.context)
    return None
