"""Lessons as offers: this peer's go out, and those that it admits go to focus.

A lesson has no forecast to backtest. Its evidence is this peer's own verdicts on like incidents,
which is never sent, and never asked of another peer.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from collective_services.focus.paging.lessons import (
    LESSON_LIST,
    LISTED_LESSONS_MAX,
    NOTE_CHARS_MAX,
    Judged,
    Lesson,
)
from collective_services.peers.local_peer import LocalPeer, lesson_audience_of
from collective_services.peers.protocol.envelope import digest_of
from collective_services.peers.protocol.records import (
    EXCUSED,
    BacktestResult,
    ModelScope,
    Offer,
    OfferEvidence,
    OperatorContext,
    Withdrawal,
)
from collective_services.peers.sharing.admission import nearest_scope, tier_of
from collective_services.peers.sharing.checks import RECHECK_AT
from collective_services.peers.sharing.offering import annotate, context_of, withdraw
from collective_services.peers.state.agent import PendingEntry

#: A lesson is renewed before it expires, so it can have two offers. Models need the other places.
OFFERED_LESSONS_MAX = 128
RENEW_AT = 0.75  # of an offer's life
ENTRY_BYTES_MAX = 512 * 1024


class OfferedLesson(BaseModel, extra="forbid"):
    """An offer's `model`."""

    lesson: Judged


def exchange(local: LocalPeer, listing: Mapping[str, Any]) -> None:
    """Bring offers, evidence and focus in line with one another, given `Lessons.listing`."""
    own = LESSON_LIST.validate_python(listing["newest"])
    _offer_own(local, own[-OFFERED_LESSONS_MAX:], listing["standing"])
    foreign = {d: o for d, o in local.records_of(Offer) if o.is_lesson and o.issuer != local.name}
    _check(local, foreign, own)
    _lend(local, foreign, listing["borrowed"])


def _offer_own(local: LocalPeer, lessons: list[Lesson], standing: list[str]) -> None:
    offers = [(d, o) for d, o in local.records_of(Offer) if o.is_lesson and o.issuer == local.name]
    latest = {offer.id: (digest, offer) for digest, offer in offers}
    withdrawn = {w.target for _, w in local.records_of(Withdrawal) if w.issuer == local.name}
    ids = {_offer_id(local, each) for each in standing} if latest else set()
    for undone in sorted(latest.keys() - ids - withdrawn):
        withdraw(local, latest[undone][0], "its verdict no longer stands")
    free = 2 * OFFERED_LESSONS_MAX - len(offers)
    for lesson in lessons:
        audience = lesson_audience_of(lesson.room, local.settings)
        if not audience or (offer_id := _offer_id(local, lesson.id)) in withdrawn:
            continue
        digest, offer = latest.get(offer_id, ("", None))
        if offer and local.now - offer.issued < RENEW_AT * local.settings.offer_seconds:
            local.state.records[digest].audience.update(audience)
        elif free > 0 and (scope := _scope_of(local, lesson)):
            free -= 1
            _offer(local, lesson, offer_id, scope, audience)


def _offer_id(local: LocalPeer, lesson_id: str) -> str:
    return local.opaque_id(f"lesson {lesson_id}")


def _scope_of(local: LocalPeer, lesson: Lesson) -> ModelScope | None:
    """That of its lead's kind of series, as the survey has it."""
    wanted = ModelScope(
        event_type=lesson.event_type, cadence_seconds=lesson.cadence_seconds, tags=lesson.tags
    )
    audience = set(lesson_audience_of(lesson.room, local.settings))
    shared = [group for group in local.state.survey.groups if audience.issubset(group.audience)]
    scope = nearest_scope(wanted, shared)
    return scope if scope and set(scope.differences(wanted)) <= {"unit"} else None


def _offer(
    local: LocalPeer, lesson: Lesson, offer_id: str, scope: ModelScope, audience: tuple[str, ...]
) -> None:
    judged = Judged(verdict=lesson.verdict, pattern=lesson.pattern)
    model = OfferedLesson(lesson=judged).model_dump_json()
    offer = local.make(
        Offer,
        id=offer_id,
        version=int(local.now),
        room=lesson.room,
        model=model,
        sha256=digest_of(model.encode()),
        scope=scope,
        expires=local.now + local.settings.offer_seconds,
    )
    digest = local.issue(offer, audience)
    if lesson.note:
        annotate(local, digest, OperatorContext(lesson=lesson.note))


def _check(local: LocalPeer, offers: dict[str, Offer], own: list[Lesson]) -> None:
    """Renew this peer's evidence on each offer, where its finding has changed or is growing old."""
    known = {e.offer: (d, e) for d, e in local.records_of(OfferEvidence) if e.issuer == local.name}
    life_seconds = local.settings.evidence_seconds
    for digest, offer in offers.items():
        if (scope := nearest_scope(offer.scope, local.state.survey.groups)) is None:
            continue
        finding = _finding(offer, own)
        earlier_digest, earlier = known.get(digest, ("", None))
        is_current = earlier and (earlier.finding, earlier.scope) == (finding, scope)
        if earlier and is_current and local.now - earlier.issued < RECHECK_AT * life_seconds:
            continue
        local.state.records.pop(earlier_digest, None)
        fields = {"offer": digest, "scope": scope, "method": "verdicts", "finding": finding}
        local.issue(local.make(OfferEvidence, expires=local.now + life_seconds, **fields), ())


def _finding(offer: Offer, own: list[Lesson]) -> BacktestResult:
    """Only a lesson that verdicts here bear out earns trust, and only a malformed one costs it."""
    if (judged := _parsed(offer)) is None:
        return BacktestResult(verdict="FAIL", reason="the lesson is malformed")
    alike = (e for e in own if e.tags == offer.scope.tags and e.pattern.is_like(judged.pattern))
    votes = Counter(each.is_real == judged.is_real for each in alike)
    agree, disagree = votes[True], votes[False]
    return BacktestResult(
        verdict="FAIL" if disagree > agree else "PASS",
        reason=f"of the verdicts here on like incidents, {agree} agree and {disagree} disagree",
        figures={} if agree > disagree else EXCUSED,
    )


def _parsed(offer: Offer) -> Judged | None:
    try:
        judged = OfferedLesson.model_validate_json(offer.model).lesson
    except ValidationError:
        return None
    return judged if judged.pattern.is_small else None


def _lend(local: LocalPeer, offers: dict[str, Offer], lent: Mapping[str, bool]) -> None:
    """A lost link takes nothing back, until the offers expire."""
    lessons = []
    for digest, offer in offers.items():
        tier = tier_of(local, digest)
        is_kept = tier == "UNKNOWN" and digest in lent and offer.expires > local.now
        if (tier == "ACCEPT" or is_kept) and (judged := _parsed(offer)):
            context = context_of(local, digest)
            lesson = Lesson(
                **dict(judged),
                id=digest,
                room=offer.room,
                event_type=offer.scope.event_type,
                cadence_seconds=offer.scope.cadence_seconds,
                tags=offer.scope.tags,
                note=((context and context.lesson) or "")[:NOTE_CHARS_MAX],
                peer=offer.issuer,
            )
            lessons.append(lesson)
    del lessons[:-LISTED_LESSONS_MAX]
    while len(LESSON_LIST.dump_json(lessons)) > ENTRY_BYTES_MAX:
        del lessons[0]
    if {each.id: bool(each.note) for each in lessons} != lent:
        body = {"type": "lessons", "lessons": LESSON_LIST.dump_python(lessons, mode="json")}
        local.state.entries.append(PendingEntry(log="results", room="", body=body))
