"""Backtests that this peer runs: of offers it could use, and on request within an allowance."""

from collective_ai.runtime.times import DAY_SECONDS
from collective_services.peers.local_peer import LocalPeer
from collective_services.peers.protocol.messages import (
    CheckInquiry,
    CheckReply,
    CheckRequest,
    CheckStatus,
)
from collective_services.peers.protocol.records import (
    BacktestResult,
    ModelScope,
    Offer,
    OfferEvidence,
)
from collective_services.peers.sharing.admission import nearest_scope
from collective_services.peers.sharing.tasks import BacktestTask
from collective_services.peers.state.sharing import BacktestJob
from collective_services.peers.sync.withdrawals import WithdrawalIndex

LEASE_SECONDS = 30
LEASES_MAX = 3
INCONCLUSIVE_WAIT_SECONDS_MAX = 3600
RECHECK_AT = 0.9  # of the evidence's life, so that an admission does not lapse in between
LOST = BacktestResult(verdict="UNKNOWN", reason="the backtest's outcome was lost")


def queue_own_checks(local: LocalPeer) -> None:
    """Check each offer that a young series here could use, and again before that grows stale."""
    state, withdrawn = local.state, WithdrawalIndex(local)
    young = [group for group in state.survey.groups if group.young]
    for digest, admission in state.admissions.items():
        offer = local.record(digest, Offer)
        if not offer or offer.holds != "shape":
            continue
        if admission.check_due > local.now or digest in state.jobs:
            continue
        if offer.expires <= local.now or withdrawn.covers(offer) or not local.is_pinned(digest):
            continue
        scope = _matching(offer, nearest_scope(offer.scope, young))
        if scope and local.settings.known[offer.issuer].take_models:
            state.jobs[digest] = BacktestJob(offer=digest, scope=scope, created=local.now)
    for name, job in list(state.jobs.items()):
        if local.now - job.created > 2 * DAY_SECONDS:
            del state.jobs[name]


def on_request(local: LocalPeer, request: CheckRequest) -> None:
    peer, name = request.issuer, _job_name(request)
    if job := local.state.jobs.get(name):
        return _reply(local, request, job if job.offer == request.offer else "conflict")
    offer = local.record(request.offer, Offer)
    shared = [group for group in local.state.survey.groups if peer in group.audience]
    scope = offer and _matching(offer, nearest_scope(offer.scope, shared))
    if offer is None or scope is None or offer.issuer == local.name or offer.holds != "shape":
        return _reply(local, request, "cannot_check")
    sync_state, today = local.sync_state(peer), int(local.now // DAY_SECONDS)
    if sync_state.allowance_day != today:
        sync_state.allowance_day, sync_state.checks_granted = today, 0
    if sync_state.checks_granted >= local.settings.known[peer].checks_per_day:
        return _reply(local, request, "over_allowance")
    sync_state.checks_granted += 1
    local.state.jobs[name] = job = BacktestJob(
        offer=request.offer, scope=scope, created=local.now, requester=peer, request=request.id
    )
    return _reply(local, request, job)


def on_inquiry(local: LocalPeer, inquiry: CheckInquiry) -> None:
    _reply(local, inquiry, local.state.jobs.get(_job_name(inquiry), "never_seen"))


def lease_backtest(local: LocalPeer) -> BacktestTask | None:
    """The next backtest to run. One whose lease ran out is leased again, a few times."""
    for name, job in list(local.state.jobs.items()):
        if job.evidence or job.leased_until > local.now:
            continue
        offer = local.record(job.offer, Offer)
        if offer is None or job.lease >= LEASES_MAX:
            finish_backtest(local, name, job.lease, LOST)
            continue
        job.lease, job.leased_until = job.lease + 1, local.now + LEASE_SECONDS
        return BacktestTask(
            job=name, lease=job.lease, scope=job.scope, model=offer.model, shared_with=job.requester
        )
    return None


def finish_backtest(local: LocalPeer, name: str, lease: int, finding: BacktestResult) -> None:
    """Turn a backtest's outcome into evidence, unless its lease has been superseded."""
    job = local.state.jobs.get(name)
    if job is None or job.evidence or job.lease != lease:
        return
    expires = local.now + local.settings.evidence_seconds
    evidence = local.make(
        OfferEvidence, offer=job.offer, scope=job.scope, finding=finding, expires=expires
    )
    if job.requester:
        job.evidence = local.sign(evidence).decode()
        local.send(job.requester, CheckReply, id=job.request, status="done", evidence=job.evidence)
    else:
        del local.state.jobs[name]
        _schedule_next(local, job.offer, finding)
    _keep_own(local, evidence, job.requester)


def _keep_own(local: LocalPeer, evidence: OfferEvidence, requester: str | None) -> None:
    # Figures describe the series that were tried, so only peers that share them all may see them.
    groups = [s for s in local.state.survey.groups if not s.scope.differences(evidence.scope)]
    audience = {p for p in local.settings.known if groups and all(p in s.audience for s in groups)}
    inconclusive = evidence.finding.verdict == "UNKNOWN"
    for digest, earlier in local.records_of(OfferEvidence):
        if (earlier.issuer, earlier.offer) == (local.name, evidence.offer):
            if inconclusive and earlier.finding.verdict != "UNKNOWN":
                return
            del local.state.records[digest]
    local.issue(evidence, () if inconclusive else audience | ({requester} if requester else set()))


def _schedule_next(local: LocalPeer, digest: str, finding: BacktestResult) -> None:
    if admission := local.state.admissions.get(digest):
        wait = RECHECK_AT * local.settings.evidence_seconds
        if finding.verdict == "UNKNOWN":
            backoff = local.settings.hello_seconds * 1.5**admission.checks_inconclusive
            wait = min(wait, backoff, INCONCLUSIVE_WAIT_SECONDS_MAX)
            admission.checks_inconclusive += wait == backoff
        admission.check_due = local.now + wait


def _matching(offer: Offer, scope: ModelScope | None) -> ModelScope | None:
    return scope if scope and not offer.scope.differences(scope) else None


def _job_name(message: CheckRequest | CheckInquiry) -> str:
    return f"{message.issuer}/{message.id}"


def _reply(
    local: LocalPeer, request: CheckRequest | CheckInquiry, outcome: BacktestJob | CheckStatus
) -> None:
    if isinstance(outcome, BacktestJob):
        status = "done" if outcome.evidence else "pending"
        local.send(
            request.issuer, CheckReply, id=request.id, status=status, evidence=outcome.evidence
        )
    else:
        local.send(request.issuer, CheckReply, id=request.id, status=outcome)
