"""Consensus on incidents: is the trouble local, or fleet-wide? The page never waits for it."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import datetime
from typing import Any

from collective_ai.consensus import Consensus, Outcome, Vote, decide
from collective_services.peers.protocol.envelope import RefusedError
from collective_services.peers.protocol.messages import EVENT_TYPES_MAX, Answer, Extent, Question
from collective_services.peers.protocol.records import TEXT_CHARACTERS_MAX, Context
from collective_services.peers.site import Site, audience_of, short_id
from collective_services.peers.state import Asked, Entry, Poll, Trouble

KEPT_MAX = 1024  # of polls, of questions and of incidents
# Trouble that begins this close to the asker's is the same trouble.
TOGETHER_SECONDS = 900
PAGED_CONFIDENCE, UNPAGED_CONFIDENCE, QUIET_CONFIDENCE = 0.9, 0.6, 0.7


def on_incident(site: Site, view: Mapping[str, Any]) -> None:
    """Note a message of `incidents.>`. Old history pages nobody, and asks nobody."""
    memory, incident, voters = (
        site.memory,
        view["incident_id"],
        audience_of(view["room"], site.settings),
    )
    memory.troubles.pop(incident, None)
    if not voters:
        return
    event_types = tuple(dict.fromkeys(member["event_type"] for member in view["members"]))
    memory.troubles[incident] = trouble = Trouble(
        room=view["room"],
        event_types=event_types[:EVENT_TYPES_MAX],
        is_silence=all(member["kind"] == "silent" for member in view["members"]),
        opened=_epoch(view["opened"]),
        paged=view["paged"] is not None,
    )
    name = short_id(site.name, incident)
    is_news = trouble.paged and site.now - _epoch(view["paged"]) <= TOGETHER_SECONDS
    if is_news and name not in memory.polls:
        memory.polls[name] = poll = Poll(
            incident=incident,
            trouble=trouble,
            story=_outline(view)[:TEXT_CHARACTERS_MAX],
            deadline=site.now + site.settings.vote_seconds,
            voters=voters,
        )
        _ask(site, name, poll)


def _outline(view: Mapping[str, Any]) -> str:
    """The incident's own story quotes readings and operators' comments, so it stays at home."""
    named = (f"{each['room']} {each['event_type']} ({each['kind']})" for each in view["members"])
    return f"It opened at {view['opened']} and paged at {view['paged']}: {', '.join(named)}."


def on_question(site: Site, question: Question) -> None:
    if site.now > question.deadline:
        raise RefusedError("late")
    asked = site.memory.asked.setdefault(
        f"{question.issuer}/{question.id}", Asked(question=question)
    )
    asked.answer = asked.answer or _opinion(site, asked.question)
    _answer(site, asked)


def on_answer(site: Site, answer: Answer) -> None:
    poll = site.memory.polls.get(answer.id)
    if poll is None or answer.issuer not in poll.voters:
        raise RefusedError("unasked")
    if answer.issuer in poll.answers:
        return
    if poll.result is not None or site.now > poll.deadline:
        raise RefusedError("late")
    poll.answers[answer.issuer] = answer


def tick(site: Site) -> None:
    memory = site.memory
    for asked in memory.asked.values():
        if asked.answer is None:
            asked.answer = _opinion(site, asked.question)
            _answer(site, asked)
    for name, poll in memory.polls.items():
        if poll.result is not None:
            continue
        if site.now > poll.deadline or len(poll.answers) == len(poll.voters):
            _close(site, poll)
        elif site.now - poll.asked >= site.settings.hello_seconds:
            _ask(site, name, poll)
    for kept in (memory.polls, memory.asked, memory.troubles):
        for oldest in list(kept)[:-KEPT_MAX]:
            del kept[oldest]


def _ask(site: Site, name: str, poll: Poll) -> None:
    poll.asked = site.now
    context = Context(story=poll.story, priority="high", expires=poll.deadline, path=(site.name,))
    for peer in sorted(set(poll.voters) - poll.answers.keys()):
        site.say(
            peer,
            Question,
            id=name,
            room=poll.trouble.room,
            event_types=poll.trouble.event_types,
            is_silence=poll.trouble.is_silence,
            opened=poll.trouble.opened,
            deadline=poll.deadline,
            context=context if site.may_have(peer, "question") else None,
        )


def _opinion(site: Site, question: Question) -> Answer | None:
    """Judged from the rooms shared with the asker. None while it is too early to say no."""
    peer, event_types = question.issuer, set(question.event_types)

    def answer(decision: Extent | None, confidence: float, reason: str) -> Answer:
        return site.make(
            Answer, to=peer, id=question.id, decision=decision, confidence=confidence, reason=reason
        )

    alike = [
        trouble
        for trouble in site.memory.troubles.values()
        if abs(trouble.opened - question.opened) <= TOGETHER_SECONDS
        and trouble.is_silence == question.is_silence
        and event_types & set(trouble.event_types)
        and peer in audience_of(trouble.room, site.settings)
    ]
    if alike:
        worst = max(alike, key=lambda trouble: trouble.paged)
        confidence = PAGED_CONFIDENCE if worst.paged else UNPAGED_CONFIDENCE
        return answer("fleet_wide", confidence, f"{worst.room} has an incident from the same time")
    watched = sum(
        stock.series
        for stock in site.memory.survey.stocks
        if peer in stock.audience and stock.scope.event_type in event_types
    )
    if not watched:
        return answer(None, 0, "no such series is shared")
    # The same trouble may show here a little later, so "no" waits for half of the time allowed.
    if site.now < (question.issued + question.deadline) / 2:
        return None
    return answer("local", QUIET_CONFIDENCE, f"{watched} such series show nothing")


def _answer(site: Site, asked: Asked) -> None:
    if asked.answer and asked.answer.to in site.settings.known:
        site.outbox.append((asked.answer.to, site.sign(asked.answer)))


def _close(site: Site, poll: Poll) -> None:
    votes = [Vote(p, a.decision, a.confidence, a.reason) for p, a in sorted(poll.answers.items())]
    trust = {vote.voter: site.trust_in(vote.voter, "votes") for vote in votes}
    result = decide(votes, trust, site.settings.strategy)
    poll.result = _described(result, trust)
    fact = {"type": "fact", "incident_id": poll.incident, "name": "consensus"}
    body = fact | {"data": poll.result, "sentence": _sentence(result)}
    site.memory.entries.append(Entry(log="results", room=poll.trouble.room, body=body))
    # A vote is measured against the others, so that no weight vouches for itself.
    for vote in votes:
        rest = decide([other for other in votes if other is not vote], trust).decision
        if vote.decision and rest:
            reason = f"it voted {vote.decision} on {poll.trouble.room}, and the others {rest}"
            site.judge(vote.voter, "votes", vote.decision == rest, reason)


def _described(result: Consensus, trust: dict[str, float]) -> dict[str, object]:
    return {
        "outcome": result.outcome.value,
        "decision": result.decision,
        "strategy": result.strategy.value,
        "measure": result.measure,
        "votes": [asdict(vote) | {"trust": trust[vote.voter]} for vote in result.votes],
    }


def _sentence(result: Consensus) -> str:
    if result.outcome is Outcome.INSUFFICIENT_VOTES:
        return "Too few peers voted to tell whether this is fleet-wide."
    if result.decision is None:
        return "Peers disagree on whether this is fleet-wide."
    voters = ", ".join(vote.voter for vote in result.votes if vote.decision == result.decision)
    if result.decision == "fleet_wide":
        return f"Peers see this too ({voters}): it looks fleet-wide."
    return f"Peers do not see this ({voters}): it looks local."


def _epoch(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()
