"""What operators can tell the agent. A LookupError or ValueError says what is wrong."""

from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from collective_ai.runtime.names import series_name
from collective_services.peers.handoff import sender as handing
from collective_services.peers.protocol.records import Context
from collective_services.peers.sharing import offering
from collective_services.peers.site import Site
from collective_services.peers.view import Json, handoff_view

PREFIX_LENGTH_MIN = 6


def obey(site: Site, name: str, order: Json) -> Json:
    if name not in ORDERS:
        raise LookupError(f"no such order: {name}")
    try:
        return ORDERS[name](site, **order)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None


def _offer(site: Site, room: str, event_type: str) -> Json:
    offering.choose(site, series_name(room, event_type))
    return {"room": room, "event_type": event_type}


def _withdraw(site: Site, digest: str, reason: str) -> Json:
    digest = _whole(site, digest)
    offering.withdraw(site, digest, reason)
    return {"withdrawn": digest}


def _annotate(site: Site, digest: str, context: Json) -> Json:
    digest = _whole(site, digest)
    offering.annotate(site, digest, Context(**context))
    return {"annotated": digest}


def _vouch(site: Site, peer: str, held_up: bool, context: str, reason: str) -> Json:
    site.judge(_known(site, peer), context, held_up, f"an operator's word: {reason}")
    return {"peer": peer, "trust": site.trust_in(peer)}


def _hand_off(site: Site, room: str, peer: str, reason: Any, context: Json) -> Json:
    handoff = handing.begin(site, room, _known(site, peer), reason, Context(**context))
    return handoff_view(site, handoff)


def _roll_back(site: Site, handoff_id: str) -> Json:
    if (handoff := site.memory.handoffs.get(handoff_id)) is None:
        raise LookupError(f"there is no handoff {handoff_id}")
    handing.cancel(site, handoff, "an operator rolled it back")
    return handoff_view(site, handoff)


def _known(site: Site, peer: str) -> str:
    if peer not in site.settings.known:
        raise LookupError(f"{peer} is not a known peer")
    return peer


def _whole(site: Site, prefix: str) -> str:
    found = [digest for digest in site.memory.records if digest.startswith(prefix)]
    if len(prefix) < PREFIX_LENGTH_MIN or len(found) > 1:
        raise ValueError(f"{prefix} is too short to name one record")
    if not found:
        raise LookupError(f"there is no record {prefix}")
    return found[0]


ORDERS: dict[str, Callable[..., Json]] = {
    "offer": _offer,
    "withdraw": _withdraw,
    "annotate": _annotate,
    "vouch": _vouch,
    "hand_off": _hand_off,
    "roll_back": _roll_back,
}
