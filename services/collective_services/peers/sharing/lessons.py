"""Lessons as offers: this peer's go out, and those that it admits go to focus.

A lesson's evidence is this peer's own verdicts on like incidents.
"""

from collections import Counter
from collections.abc import Mapping
from functools import partial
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
from collective_services.peers.protocol.records import (
    EXCUSED,
    BacktestResult,
    ModelScope,
    Offer,
    OperatorContext,
    Withdrawal,
)
from collective_services.peers.sharing.admission import is_usable, nearest_scope
from collective_services.peers.sharing.findings import offers_of, renew_evidence
from collective_services.peers.sharing.offering import (
    annotate,
    context_of,
    is_current,
    issue_offer,
    withdraw,
)
from collective_services.peers.state.agent import PendingEntry

#: A lesson is renewed before it expires, so it can have two offers. Others need the other places.
OFFERED_LESSONS_MAX = 96
ENTRY_BYTES_MAX = 512 * 1024


class OfferedLesson(BaseModel, extra="forbid"):
    """An offer's `model`."""

    lesson: Judged


def exchange(local: LocalPeer, listing: Mapping[str, Any]) -> None:
    """Bring offers, evidence and focus in line with one another, given `Lessons.listing`."""
    own = LESSON_LIST.validate_python(listing["newest"])
    _offer_own(local, own[-OFFERED_LESSONS_MAX:], listing["standing"])
    foreign = offers_of(local, "lesson", are_own=False)
    renew_evidence(local, foreign, "verdicts", partial(_finding, own))
    _lend(local, foreign, listing["borrowed"])


def _offer_own(local: LocalPeer, lessons: list[Lesson], standing: list[str]) -> None:
    offers = offers_of(local, "lesson", are_own=True)
    latest = {offer.id: (digest, offer) for digest, offer in offers.items()}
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
        if offer and is_current(local, offer):
            local.state.records[digest].audience.update(audience)
        elif free > 0 and (scope := _scope_of(local, lesson)):
            free -= 1
            judged = Judged(verdict=lesson.verdict, pattern=lesson.pattern)
            model = OfferedLesson(lesson=judged).model_dump_json()
            digest = issue_offer(local, offer_id, lesson.room, scope, model, audience)
            if lesson.note:
                annotate(local, digest, OperatorContext(lesson=lesson.note))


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


def _finding(own: list[Lesson], offer: Offer) -> BacktestResult:
    """Only a lesson that verdicts here bear out earns trust, and only a malformed one costs it."""
    if (judged := parsed(offer)) is None:
        return BacktestResult(verdict="FAIL", reason="the lesson is malformed")
    alike = (e for e in own if e.tags == offer.scope.tags and e.pattern.is_like(judged.pattern))
    votes = Counter(each.is_real == judged.is_real for each in alike)
    agree, disagree = votes[True], votes[False]
    return BacktestResult(
        verdict="FAIL" if disagree > agree else "PASS",
        reason=f"{agree} verdicts on like incidents agree and {disagree} disagree",
        figures={} if agree > disagree else EXCUSED,
    )


def parsed(offer: Offer) -> Judged | None:
    try:
        judged = OfferedLesson.model_validate_json(offer.model).lesson
    except ValidationError:
        return None
    return judged if judged.pattern.is_small else None


def _lend(local: LocalPeer, offers: dict[str, Offer], lent: Mapping[str, bool]) -> None:
    lessons = []
    for digest, offer in offers.items():
        if is_usable(local, digest, offer, digest in lent) and (judged := parsed(offer)):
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
