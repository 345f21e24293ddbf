"""Operators' commands to the agent. A LookupError or ValueError says what is wrong."""

from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from collective_ai.runtime.names import series_name
from collective_services.peers.api.views import Json, handoff_view
from collective_services.peers.handoff import sender
from collective_services.peers.local_peer import LocalPeer
from collective_services.peers.protocol.records import OperatorContext
from collective_services.peers.sharing import offering

PREFIX_LENGTH_MIN = 6


def execute(local: LocalPeer, name: str, arguments: Json) -> Json:
    if name not in COMMANDS:
        raise LookupError(f"no such command: {name}")
    try:
        return COMMANDS[name](local, **arguments)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None


def _offer(local: LocalPeer, room: str, event_type: str) -> Json:
    offering.choose(local, series_name(room, event_type))
    return {"room": room, "event_type": event_type}


def _withdraw(local: LocalPeer, digest: str, reason: str) -> Json:
    digest = _full_digest(local, digest)
    offering.withdraw(local, digest, reason)
    return {"withdrawn": digest}


def _annotate(local: LocalPeer, digest: str, context: Json) -> Json:
    digest = _full_digest(local, digest)
    offering.annotate(local, digest, OperatorContext(**context))
    return {"annotated": digest}


def _vouch(local: LocalPeer, peer: str, held_up: bool, context: str, reason: str) -> Json:
    local.record_claim(_known(local, peer), context, held_up, f"an operator's word: {reason}")
    return {"peer": peer, "trust": local.trust_in(peer)}


def _hand_off(local: LocalPeer, room: str, peer: str, reason: Any, context: Json) -> Json:
    handoff = sender.begin(local, room, _known(local, peer), reason, OperatorContext(**context))
    return handoff_view(local, handoff)


def _roll_back(local: LocalPeer, handoff_id: str) -> Json:
    if (handoff := local.state.handoffs.get(handoff_id)) is None:
        raise LookupError(f"there is no handoff {handoff_id}")
    sender.cancel(local, handoff, "an operator rolled it back")
    return handoff_view(local, handoff)


def _known(local: LocalPeer, peer: str) -> str:
    if peer not in local.settings.known:
        raise LookupError(f"{peer} is not a known peer")
    return peer


def _full_digest(local: LocalPeer, prefix: str) -> str:
    found = [digest for digest in local.state.records if digest.startswith(prefix)]
    if len(prefix) < PREFIX_LENGTH_MIN or len(found) > 1:
        raise ValueError(f"{prefix} is too short to name one record")
    if not found:
        raise LookupError(f"there is no record {prefix}")
    return found[0]


COMMANDS: dict[str, Callable[..., Json]] = {
    "offer": _offer,
    "withdraw": _withdraw,
    "annotate": _annotate,
    "vouch": _vouch,
    "hand_off": _hand_off,
    "roll_back": _roll_back,
}
