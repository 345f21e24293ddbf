"""Asks peers whether a paged incident is local or fleet-wide, and answers their requests.

The page never waits for the vote: the result is added to the incident afterwards.
"""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import datetime
from typing import Any

from collective_ai.consensus import Consensus, Outcome, Vote, decide
from collective_services.peers.handoff.phases import has_left
from collective_services.peers.local_peer import LocalPeer, audience_of, short_id
from collective_services.peers.protocol.envelope import RefusedError
from collective_services.peers.protocol.messages import (
    EVENT_TYPES_MAX,
    Extent,
    VoteReply,
    VoteRequest,
)
from collective_services.peers.protocol.records import TEXT_CHARACTERS_MAX, OperatorContext
from collective_services.peers.state.agent import PendingEntry
from collective_services.peers.state.voting import IncidentSignature, Poll, ReceivedVoteRequest

REMEMBERED_MAX = 1024  # each of polls, vote requests and incidents
# Incidents at two peers that open this close together are taken to have one cause.
SAME_INCIDENT_SECONDS = 900
PAGED_CONFIDENCE, UNPAGED_CONFIDENCE, QUIET_CONFIDENCE = 0.9, 0.6, 0.7


def on_incident(local: LocalPeer, view: Mapping[str, Any]) -> None:
    """Note a message of `incidents.>`. Start a poll if it paged just now, not in old history."""
    state, incident, voters = (
        local.state,
        view["incident_id"],
        audience_of(view["room"], local.settings),
    )
    state.incidents.pop(incident, None)
    if not voters:
        return
    event_types = tuple(dict.fromkeys(member["event_type"] for member in view["members"]))
    state.incidents[incident] = summary = IncidentSignature(
        room=view["room"],
        event_types=event_types[:EVENT_TYPES_MAX],
        is_silence=all(member["kind"] == "silent" for member in view["members"]),
        opened=_epoch(view["opened"]),
        paged=view["paged"] is not None,
    )
    name = short_id(local.name, incident)
    is_recent = summary.paged and local.now - _epoch(view["paged"]) <= SAME_INCIDENT_SECONDS
    is_decided = "consensus" in view["facts"]  # at the peer that handed it over, perhaps
    if is_recent and not is_decided and name not in state.polls:
        state.polls[name] = poll = Poll(
            incident=incident,
            summary=summary,
            story=_story_for_peers(view)[:TEXT_CHARACTERS_MAX],
            deadline=local.now + local.settings.vote_seconds,
            voters=voters,
        )
        _send_requests(local, name, poll)


def _story_for_peers(view: Mapping[str, Any]) -> str:
    """The incident's own story quotes readings and operators' comments, so it is not sent."""
    named = (f"{each['room']} {each['event_type']} ({each['kind']})" for each in view["members"])
    return f"It opened at {view['opened']} and paged at {view['paged']}: {', '.join(named)}."


def on_vote_request(local: LocalPeer, question: VoteRequest) -> None:
    if local.now > question.deadline:
        raise RefusedError("late")
    asked = local.state.vote_requests.setdefault(
        f"{question.issuer}/{question.id}", ReceivedVoteRequest(question=question)
    )
    asked.answer = asked.answer or _decide_vote(local, asked.question)
    _send_vote(local, asked)


def on_vote_reply(local: LocalPeer, answer: VoteReply) -> None:
    poll = local.state.polls.get(answer.id)
    if poll is None or answer.issuer not in poll.voters:
        raise RefusedError("unasked")
    if answer.issuer in poll.answers:
        return
    if poll.result is not None or local.now > poll.deadline:
        raise RefusedError("late")
    poll.answers[answer.issuer] = answer


def tick(local: LocalPeer) -> None:
    state = local.state
    for asked in state.vote_requests.values():
        if asked.answer is None:
            asked.answer = _decide_vote(local, asked.question)
            _send_vote(local, asked)
    for name, poll in state.polls.items():
        if poll.result is not None:
            continue
        if local.now > poll.deadline or len(poll.answers) == len(poll.voters):
            _close(local, poll)
        elif local.now - poll.asked >= local.settings.hello_seconds:
            _send_requests(local, name, poll)
    for kept in (state.polls, state.vote_requests, state.incidents):
        for oldest in list(kept)[:-REMEMBERED_MAX]:
            del kept[oldest]


def _send_requests(local: LocalPeer, name: str, poll: Poll) -> None:
    poll.asked = local.now
    context = OperatorContext(
        story=poll.story, priority="high", expires=poll.deadline, path=(local.name,)
    )
    for peer in sorted(set(poll.voters) - poll.answers.keys()):
        local.send(
            peer,
            VoteRequest,
            id=name,
            room=poll.summary.room,
            event_types=poll.summary.event_types,
            is_silence=poll.summary.is_silence,
            opened=poll.summary.opened,
            deadline=poll.deadline,
            context=context if local.may_receive_context(peer, "question") else None,
        )


def _decide_vote(local: LocalPeer, question: VoteRequest) -> VoteReply | None:
    """Uses only the rooms shared with the asker. None while it is too early to vote `local`."""
    peer, event_types = question.issuer, set(question.event_types)

    def answer(decision: Extent | None, confidence: float, reason: str) -> VoteReply:
        return local.make(
            VoteReply,
            to=peer,
            id=question.id,
            decision=decision,
            confidence=confidence,
            reason=reason,
        )

    alike = [
        summary
        for summary in local.state.incidents.values()
        if abs(summary.opened - question.opened) <= SAME_INCIDENT_SECONDS
        and summary.is_silence == question.is_silence
        and event_types & set(summary.event_types)
        and peer in audience_of(summary.room, local.settings)
        and not has_left(local, summary.room)  # Its new owner has this same incident.
    ]
    if alike:
        worst = max(alike, key=lambda summary: summary.paged)
        confidence = PAGED_CONFIDENCE if worst.paged else UNPAGED_CONFIDENCE
        return answer("fleet_wide", confidence, f"{worst.room} has an incident from the same time")
    watched = sum(
        group.series
        for group in local.state.survey.groups
        if peer in group.audience and group.scope.event_type in event_types
    )
    if not watched:
        return answer(None, 0, "no such series is shared")
    # The same fault may show here a little later, so `local` waits for half of the time allowed.
    if local.now < (question.issued + question.deadline) / 2:
        return None
    return answer("local", QUIET_CONFIDENCE, f"{watched} such series show nothing")


def _send_vote(local: LocalPeer, asked: ReceivedVoteRequest) -> None:
    if asked.answer and asked.answer.to in local.settings.known:
        local.outbox.append((asked.answer.to, local.sign(asked.answer)))


def _close(local: LocalPeer, poll: Poll) -> None:
    votes = [Vote(p, a.decision, a.confidence, a.reason) for p, a in sorted(poll.answers.items())]
    trust = {vote.voter: local.trust_in(vote.voter, "votes") for vote in votes}
    result = decide(votes, trust, local.settings.strategy)
    poll.result = _result_json(result, trust)
    fact = {"type": "fact", "incident_id": poll.incident, "name": "consensus"}
    body = fact | {"data": poll.result, "sentence": _sentence(result)}
    local.state.entries.append(PendingEntry(log="results", room=poll.summary.room, body=body))
    # Score each vote against the consensus of the others, so that it cannot confirm itself.
    for vote in votes:
        rest = decide([other for other in votes if other is not vote], trust).decision
        if vote.decision and rest:
            reason = f"it voted {vote.decision} on {poll.summary.room}, and the others {rest}"
            local.record_claim(vote.voter, "votes", vote.decision == rest, reason)


def _result_json(result: Consensus, trust: dict[str, float]) -> dict[str, object]:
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
