"""The peer agent's core: messages and log events in; messages and log entries out. No I/O.

The caller must call `take_outbox`, then save the state, and only then send. A message that is lost
is derived again from the state, so a crash only causes a delay.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, cast

import orjson
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import TypeAdapter

from collective_ai.runtime.arrays import State
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.state.strict import load_json
from collective_ai.trust import Trust
from collective_services.peers.handoff import forwarding, receiver, sender
from collective_services.peers.handoff.phases import drop_undone
from collective_services.peers.local_peer import LocalPeer
from collective_services.peers.protocol.envelope import RefusedError
from collective_services.peers.protocol.messages import (
    CheckInquiry,
    CheckReply,
    CheckRequest,
    HandoffReceipt,
    HandoffUpdate,
    Hello,
    VoteReply,
    VoteRequest,
)
from collective_services.peers.sharing import (
    admission,
    check_requests,
    checks,
    claims,
    natures,
    offering,
)
from collective_services.peers.sharing.policy import AdmissionPolicy, default_policy
from collective_services.peers.sharing.tasks import PartitionReport
from collective_services.peers.state.agent import AgentState
from collective_services.peers.state.survey import merged
from collective_services.peers.sync.records import RecordSync
from collective_services.peers.voting import polls

_STATE = TypeAdapter(AgentState)


class PeerAgent:
    def __init__(
        self,
        settings: Settings,
        key: Ed25519PrivateKey,
        policy: str | None = None,
        state: State | None = None,
    ) -> None:
        saved = cast(dict[str, bytes], state or {})
        agent_state = load_json(_STATE, saved["agent"], "peer agent") if saved else AgentState()
        trust = Trust.from_dict(orjson.loads(saved["trust"])) if saved else Trust()
        self.local = LocalPeer(settings.peers, settings.partitions, key, agent_state, trust)
        self.policy = AdmissionPolicy(default_policy() if policy is None else policy)
        self._sync = RecordSync(self.local)

    def at(self, now: float) -> LocalPeer:
        """The local peer, with its clock advanced to `now`. The clock never goes back."""
        self.local.now = max(self.local.now, now)
        return self.local

    def receive(self, envelope: bytes, now: float) -> RefusedError | None:
        """Take a message from the link. Returns why it was refused, if it was."""
        try:
            self._dispatch(self.at(now), envelope)
        except RefusedError as refusal:
            self.local.count_refusal(refusal.reason)
            return refusal
        return None

    def on_results(self, results: Iterable[tuple[Mapping[str, Any], int]], now: float) -> bool:
        """Take events of the results log, with their sequences. True if any was for a handoff."""
        local, is_relevant = self.at(now), False
        readings: dict[str, list[Any]] = defaultdict(list)
        for event, sequence in results:
            if event["type"] != "handoff":
                continue
            if "written" in event:
                self._count_lost_reports(event, sequence)
                continue
            if (handoff := local.state.handoffs.get(event["id"])) is None:
                continue
            if (partition := event.get("partition")) is not None:
                handoff.reports_read[partition] = handoff.reports_read.get(partition, 0) + 1
            is_relevant = True
            handoff.readings_dropped += event.get("dropped", 0)
            if "reading" in event:
                if forwarding.is_next(handoff, event):
                    readings[event["id"]].append(event["reading"])
            elif "oldest" in event:
                forwarding.on_repeat(handoff, event)
            elif handoff.role == "sender":
                sender.on_report(local, handoff, dict(event), sequence)
            elif "found" in event:
                receiver.on_report(local, handoff, dict(event))
        for name, forwarded in readings.items():
            sender.on_readings(local.state.handoffs[name], forwarded)
        return is_relevant

    def review(self, now: float) -> None:
        """Bring trust, decisions and requests up to date with all that is known."""
        local = self.at(now)
        admission.drop_expired(local)
        drop_undone(local)
        claims.score_claims(local)
        admission.AdmissionReview(local, self.policy).run()
        checks.queue_own_checks(local)
        check_requests.request_checks(local)
        check_requests.inquire_about_overdue(local)

    def on_reports(self, reports: list[PartitionReport], now: float) -> list[tuple[str, Any]]:
        """Take every partition's reply to a task. Returns the commands to send, by series."""
        local = self.at(now)
        local.state.survey = merged([report.survey for report in reports], local.state.chosen)
        shapes = {series: shape for report in reports for series, shape in report.shapes.items()}
        offering.offer_shapes(local, shapes)
        natures.exchange(local)
        return [command for report in reports for command in report.commands]

    def take_outbox(self, now: float) -> list[tuple[str, bytes]]:
        """Run the timers, and return the envelopes to send, each with its peer."""
        local = self.at(now)
        polls.tick(local)
        for handoff in local.state.handoffs.values():
            (sender if handoff.role == "sender" else receiver).tick(local, handoff)
        self._sync.tick()
        outbox, local.outbox = local.outbox, []
        return outbox

    def save(self) -> State:
        return {
            "agent": self.local.state.model_dump_json().encode(),
            "trust": orjson.dumps(self.local.trust.to_dict()),
        }

    def _count_lost_reports(self, event: Mapping[str, Any], sequence: int) -> None:
        """Compare how many reports a partition has written with how many were read."""
        for handoff_id, written in event["written"].items():
            handoff = self.local.state.handoffs.get(handoff_id)
            if handoff and handoff.role == "sender":
                lost = written - handoff.reports_read.get(event["partition"], 0)
                handoff.reports_read[event["partition"]] = written
                if lost > 0:  # It is negative after a restore, which restarts the counts.
                    sender.on_reports_lost(handoff, sequence)

    def _dispatch(self, local: LocalPeer, envelope: bytes) -> None:
        digest, payload = local.verify(envelope)
        match payload:
            case Hello():
                self._sync.on_hello(payload)
            case CheckRequest():
                checks.on_request(local, payload)
            case CheckInquiry():
                checks.on_inquiry(local, payload)
            case CheckReply():
                check_requests.on_reply(local, self._sync, payload)
            case VoteRequest():
                polls.on_vote_request(local, payload)
            case VoteReply():
                polls.on_vote_reply(local, payload)
            case HandoffUpdate():
                receiver.on_update(local, payload)
            case HandoffReceipt():
                sender.on_receipt(local, payload)
            case _:
                self._sync.on_record(digest, payload)
