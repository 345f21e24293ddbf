"""This peer's own offers: made from its best-known series, renewed, annotated and withdrawn."""

from collective_ai.runtime.names import split_name
from collective_services.peers.protocol.envelope import digest_of
from collective_services.peers.protocol.exchange import Withdrawn
from collective_services.peers.protocol.records import Context, Evidence, Note, Offer, Withdrawal
from collective_services.peers.sharing.survey import Exemplar, Shape, Stock
from collective_services.peers.site import Site, audience_of
from collective_services.peers.state import Offered

OFFERED_SERIES_MAX = 256
# A line has at most this many unexpired versions, which keeps all lines within a peer's limit.
VERSIONS_PER_LIFETIME = 3


def due_offers(site: Site) -> dict[str, tuple[Exemplar, Stock]]:
    """The series to offer now: for the first time, anew, or in a new scope."""
    memory, withdrawn = site.memory, Withdrawn(site)
    memory.offered = {
        n: line for n, line in memory.offered.items() if line.digest in memory.records
    }
    due, free = {}, OFFERED_SERIES_MAX - len(memory.offered)
    for stock in memory.survey.stocks:
        for exemplar in stock.exemplars if stock.audience else ():
            line = memory.offered.get(exemplar.series)
            offer = site.record(line.digest, Offer) if line else None
            if line is None or offer is None:
                free -= 1
                is_due = free >= 0
            elif withdrawn.covers(offer):
                is_due = exemplar.model_version > line.model_version
            else:
                memory.records[line.digest].audience.update(stock.audience)
                is_old = (
                    site.now - offer.issued > site.settings.offer_seconds / VERSIONS_PER_LIFETIME
                )
                has_matured = line.is_young and not exemplar.is_young
                is_due = is_old or has_matured or bool(offer.scope.differences(stock.scope))
            if is_due:
                due[exemplar.series] = exemplar, stock
    return due


def offer_shapes(site: Site, shapes: dict[str, Shape]) -> None:
    for series, (exemplar, stock) in due_offers(site).items():
        if series in shapes:
            _offer(site, exemplar, stock, shapes[series])


def choose(site: Site, series: str) -> None:
    """Offer one series' model from now on, even if it is borrowed or was withdrawn."""
    room = split_name(series)[0]
    if not audience_of(room, site.settings):
        raise ValueError(f"{room} is not shared with any peer")
    if len(site.memory.chosen) >= OFFERED_SERIES_MAX:
        raise ValueError(f"a peer offers at most {OFFERED_SERIES_MAX} series")
    site.memory.chosen.add(series)
    if line := site.memory.offered.get(series):
        line.model_version = -1


def _offer(site: Site, exemplar: Exemplar, stock: Stock, shape: Shape) -> None:
    source = site.record(shape.derived_from or "", Offer)
    if shape.derived_from and source is None:
        return
    # Versions follow the clock, so that they still rise after this peer has lost its state.
    line = site.memory.offered.get(exemplar.series)
    version = max(int(site.now), line.version + 1 if line else 1)
    offer = site.make(
        Offer,
        id=site.opaque_id(exemplar.series),
        version=version,
        room=split_name(exemplar.series)[0],
        model=shape.model,
        sha256=digest_of(shape.model.encode()),
        scope=stock.scope,
        depends=(source.reference,) if source else (),
        expires=site.now + site.settings.offer_seconds,
    )
    digest = site.issue(offer, stock.audience)
    site.memory.offered[exemplar.series] = Offered(
        version=version,
        model_version=exemplar.model_version,
        is_young=exemplar.is_young,
        digest=digest,
    )
    if source:
        earlier = context_of(site, shape.derived_from or "")
        path = earlier.path if earlier and earlier.path else (source.issuer,)
        annotate(site, digest, Context(path=tuple(dict.fromkeys((*path, site.name)))))


def withdraw(site: Site, digest: str, reason: str) -> None:
    """Take back evidence, or an offer with all its earlier versions."""
    held = site.memory.records[digest]
    record, audience = held.record, set(held.audience)
    if record.issuer != site.name or not isinstance(record, Offer | Evidence):
        raise ValueError("only an offer or evidence of this peer's own can be withdrawn")
    target, version = (record.id, record.version) if isinstance(record, Offer) else (digest, 0)
    for other, offer in site.held(Offer):
        if (offer.issuer, offer.id) == (site.name, target):
            audience |= site.memory.records[other].audience
    site.memory.chosen -= {s for s in site.memory.chosen if site.opaque_id(s) == target}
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
