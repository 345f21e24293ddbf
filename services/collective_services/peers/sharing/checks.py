"""Backtests that this peer runs: of offers it could use, and on request within an allowance."""

from collective_ai.runtime.times import DAY_SECONDS
from collective_services.peers.protocol.exchange import Withdrawn
from collective_services.peers.protocol.messages import (
    CheckInquiry,
    CheckReply,
    CheckRequest,
    CheckStatus,
)
from collective_services.peers.protocol.records import Evidence, Finding, Offer, Scope
from collective_services.peers.sharing.admission import nearest_scope
from collective_services.peers.sharing.survey import Trial
from collective_services.peers.site import Site
from collective_services.peers.state import Job

LEASE_SECONDS = 30
LEASES_MAX = 3
INCONCLUSIVE_WAIT_SECONDS_MAX = 3600
RECHECK_AT = 0.9  # of the evidence's life, so that an admission does not lapse in between
LOST = Finding(verdict="UNKNOWN", reason="the backtest's outcome was lost")


def queue_own_checks(site: Site) -> None:
    """Check each offer that a young series here could use, and again before that grows stale."""
    memory, withdrawn = site.memory, Withdrawn(site)
    young = [stock for stock in memory.survey.stocks if stock.young]
    for digest, admission in memory.admissions.items():
        offer = site.record(digest, Offer)
        if offer is None or admission.check_due > site.now or digest in memory.jobs:
            continue
        if offer.expires <= site.now or withdrawn.covers(offer) or not site.is_pinned(digest):
            continue
        scope = _matching(offer, nearest_scope(offer.scope, young))
        if scope and site.settings.known[offer.issuer].take_models:
            memory.jobs[digest] = Job(offer=digest, scope=scope, created=site.now)
    for name, job in list(memory.jobs.items()):
        if site.now - job.created > 2 * DAY_SECONDS:
            del memory.jobs[name]


def on_request(site: Site, request: CheckRequest) -> None:
    peer, name = request.issuer, _job_name(request)
    if job := site.memory.jobs.get(name):
        return _reply(site, request, job if job.offer == request.offer else "conflict")
    offer = site.record(request.offer, Offer)
    shared = [stock for stock in site.memory.survey.stocks if peer in stock.audience]
    scope = offer and _matching(offer, nearest_scope(offer.scope, shared))
    if offer is None or scope is None or offer.issuer == site.name:
        return _reply(site, request, "cannot_check")
    contact, today = site.contact(peer), int(site.now // DAY_SECONDS)
    if contact.allowance_day != today:
        contact.allowance_day, contact.checks_granted = today, 0
    if contact.checks_granted >= site.settings.known[peer].checks_per_day:
        return _reply(site, request, "over_allowance")
    contact.checks_granted += 1
    site.memory.jobs[name] = job = Job(
        offer=request.offer, scope=scope, created=site.now, requester=peer, request=request.id
    )
    return _reply(site, request, job)


def on_inquiry(site: Site, inquiry: CheckInquiry) -> None:
    _reply(site, inquiry, site.memory.jobs.get(_job_name(inquiry), "never_seen"))


def lease_trial(site: Site) -> Trial | None:
    """The next backtest to run. One whose lease ran out is leased again, a few times."""
    for name, job in list(site.memory.jobs.items()):
        if job.evidence or job.leased_until > site.now:
            continue
        offer = site.record(job.offer, Offer)
        if offer is None or job.lease >= LEASES_MAX:
            conclude(site, name, job.lease, LOST)
            continue
        job.lease, job.leased_until = job.lease + 1, site.now + LEASE_SECONDS
        return Trial(
            job=name, lease=job.lease, scope=job.scope, model=offer.model, shared_with=job.requester
        )
    return None


def conclude(site: Site, name: str, lease: int, finding: Finding) -> None:
    """Turn a backtest's outcome into evidence, unless its lease has been superseded."""
    job = site.memory.jobs.get(name)
    if job is None or job.evidence or job.lease != lease:
        return
    expires = site.now + site.settings.evidence_seconds
    evidence = site.make(
        Evidence, offer=job.offer, scope=job.scope, finding=finding, expires=expires
    )
    if job.requester:
        job.evidence = site.sign(evidence).decode()
        site.say(job.requester, CheckReply, id=job.request, status="done", evidence=job.evidence)
    else:
        del site.memory.jobs[name]
        _schedule_next(site, job.offer, finding)
    _keep_own(site, evidence, job.requester)


def _keep_own(site: Site, evidence: Evidence, requester: str | None) -> None:
    # Figures describe the series that were tried, so only peers that share them all may see them.
    stocks = [s for s in site.memory.survey.stocks if not s.scope.differences(evidence.scope)]
    audience = {p for p in site.settings.known if stocks and all(p in s.audience for s in stocks)}
    inconclusive = evidence.finding.verdict == "UNKNOWN"
    for digest, earlier in site.held(Evidence):
        if (earlier.issuer, earlier.offer) == (site.name, evidence.offer):
            if inconclusive and earlier.finding.verdict != "UNKNOWN":
                return
            del site.memory.records[digest]
    site.issue(evidence, () if inconclusive else audience | ({requester} if requester else set()))


def _schedule_next(site: Site, digest: str, finding: Finding) -> None:
    if admission := site.memory.admissions.get(digest):
        wait = RECHECK_AT * site.settings.evidence_seconds
        if finding.verdict == "UNKNOWN":
            backoff = site.settings.hello_seconds * 1.5**admission.checks_inconclusive
            wait = min(wait, backoff, INCONCLUSIVE_WAIT_SECONDS_MAX)
            admission.checks_inconclusive += wait == backoff
        admission.check_due = site.now + wait


def weigh_claims(site: Site) -> None:
    """Move trust, for each offer and each piece of evidence that was tested here.

    A claim earns trust once. If it fails, then or later, it costs trust once.
    """
    evidence = [(d, e) for d, e in site.held(Evidence) if e.finding.verdict != "UNKNOWN"]
    own = {e.offer: e for _, e in evidence if e.issuer == site.name}
    for digest, said in evidence:
        offer, seen = site.record(said.offer, Offer), own.get(said.offer)
        if offer is None or seen is None or said.scope.differences(seen.scope):
            continue
        claim = site.memory.records[said.offer if said is seen else digest]
        name, verdict = f"{offer.room} {offer.scope.event_type}", seen.finding.verdict
        held_up = verdict == ("PASS" if said is seen else said.finding.verdict)
        if claim.held_up in (held_up, False):
            continue
        claim.held_up = held_up
        if said is seen:
            reason = f"its model of {name}: {seen.finding.reason}"
            site.judge(offer.issuer, "offers", held_up, reason)
        elif said.issuer != offer.issuer or not held_up:
            reason = f"it said {said.finding.verdict} of {name}, and this peer found {verdict}"
            site.judge(said.issuer, "evidence", held_up, reason)


def _matching(offer: Offer, scope: Scope | None) -> Scope | None:
    return scope if scope and not offer.scope.differences(scope) else None


def _job_name(message: CheckRequest | CheckInquiry) -> str:
    return f"{message.issuer}/{message.id}"


def _reply(site: Site, asked: CheckRequest | CheckInquiry, answer: Job | CheckStatus) -> None:
    if isinstance(answer, Job):
        status = "done" if answer.evidence else "pending"
        site.say(asked.issuer, CheckReply, id=asked.id, status=status, evidence=answer.evidence)
    else:
        site.say(asked.issuer, CheckReply, id=asked.id, status=answer)
