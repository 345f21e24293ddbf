"""One deployment's voice among its peers, with no I/O.

Its caller keeps one rule: take what there is to send, save the state, and only then send. What is
lost on the way is derived again from the state, so a crash costs only time.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, cast

import orjson
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from collective_ai.runtime.arrays import State
from collective_ai.runtime.settings import Settings
from collective_ai.trust import Trust
from collective_services.peers.handoff import receiver as taking
from collective_services.peers.handoff import sender as handing
from collective_services.peers.handoff.commit import forget_the_undone
from collective_services.peers.protocol.envelope import RefusedError
from collective_services.peers.protocol.exchange import Exchange
from collective_services.peers.protocol.messages import (
    Answer,
    CheckInquiry,
    CheckReply,
    CheckRequest,
    Handover,
    Hello,
    Question,
    Receipt,
)
from collective_services.peers.sharing import admission, checks, offering, requests
from collective_services.peers.sharing.policy import Policy, default_policy
from collective_services.peers.sharing.survey import Report, merged
from collective_services.peers.site import Site
from collective_services.peers.state import Memory
from collective_services.peers.voting import polls as voting


class Agent:
    def __init__(
        self,
        settings: Settings,
        key: Ed25519PrivateKey,
        policy: str | None = None,
        state: State | None = None,
    ) -> None:
        saved = cast(dict[str, bytes], state or {})
        memory = Memory.model_validate_json(saved.get("memory", b"{}"))
        trust = Trust.from_dict(orjson.loads(saved["trust"])) if saved else Trust()
        self.site = Site(settings.peers, settings.partitions, key, memory, trust)
        self.policy = Policy(default_policy() if policy is None else policy)
        self._exchange = Exchange(self.site)

    def at(self, now: float) -> Site:
        """The site, with its clock set. Time never goes back."""
        self.site.now = max(self.site.now, now)
        return self.site

    def receive(self, envelope: bytes, now: float) -> RefusedError | None:
        """Take a message from the link. Returns why it was refused, if it was."""
        try:
            self._dispatch(self.at(now), envelope)
        except RefusedError as refusal:
            self.site.count_refusal(refusal.reason)
            return refusal
        return None

    def on_results(self, results: Iterable[tuple[Mapping[str, Any], int]], now: float) -> bool:
        """Take events of focus's log, each with its sequence. Says whether any mattered."""
        site, mattered = self.at(now), False
        readings: dict[str, list[Any]] = defaultdict(list)
        for event, sequence in results:
            handoff = site.memory.handoffs.get(event["id"]) if event["type"] == "handoff" else None
            if handoff is None:
                continue
            mattered = True
            handoff.readings_dropped += event.get("dropped", 0)
            if "reading" in event:
                readings[event["id"]].append(event["reading"])
            elif handoff.role == "sender":
                handing.on_report(site, handoff, dict(event), sequence)
            elif "found" in event:
                taking.on_report(site, handoff, dict(event))
        for name, forwarded in readings.items():
            handing.on_readings(site.memory.handoffs[name], forwarded)
        return mattered

    def review(self, now: float) -> None:
        """Bring trust, decisions and requests up to date with all that is known."""
        site = self.at(now)
        admission.forget_the_expired(site)
        forget_the_undone(site)
        checks.weigh_claims(site)
        admission.Review(site, self.policy).run()
        checks.queue_own_checks(site)
        requests.ask_for_checks(site)
        requests.ask_after_the_lost(site)

    def on_reports(self, reports: list[Report], now: float) -> list[tuple[str, Any]]:
        """Take every partition's answer to an errand. Returns the commands to send, by series."""
        site = self.at(now)
        site.memory.survey = merged([report.survey for report in reports], site.memory.chosen)
        shapes = {series: shape for report in reports for series, shape in report.shapes.items()}
        offering.offer_shapes(site, shapes)
        return [command for report in reports for command in report.commands]

    def speak(self, now: float) -> list[tuple[str, bytes]]:
        """What there is to send now, and to whom."""
        site = self.at(now)
        voting.tick(site)
        for handoff in site.memory.handoffs.values():
            (handing if handoff.role == "sender" else taking).tick(site, handoff)
        self._exchange.tick()
        outbox, site.outbox = site.outbox, []
        return outbox

    def save(self) -> State:
        return {
            "memory": self.site.memory.model_dump_json().encode(),
            "trust": orjson.dumps(self.site.trust.to_dict()),
        }

    def _dispatch(self, site: Site, envelope: bytes) -> None:
        digest, payload = site.open(envelope)
        match payload:
            case Hello():
                self._exchange.on_hello(payload)
            case CheckRequest():
                checks.on_request(site, payload)
            case CheckInquiry():
                checks.on_inquiry(site, payload)
            case CheckReply():
                requests.on_reply(site, self._exchange, payload)
            case Question():
                voting.on_question(site, payload)
            case Answer():
                voting.on_answer(site, payload)
            case Handover():
                taking.on_handover(site, payload)
            case Receipt():
                handing.on_receipt(site, payload)
            case _:
                self._exchange.on_record(digest, payload)
