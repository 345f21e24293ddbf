"""Ed25519 signatures in DSSE envelopes. A signature proves the sender, not the content."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from hashlib import sha256
from typing import NamedTuple

import orjson
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

PAYLOAD_TYPE = "application/vnd.collective.peer.v1+json"
ENVELOPE_BYTES_MAX = 256 * 1024


class RefusedError(ValueError):
    """A peer's message was refused. `reason` is a metric label."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(f"{reason}: {detail}" if detail else reason)
        self.reason = reason


class VerifiedPayload(NamedTuple):
    signer: str
    payload: bytes


def digest_of(data: bytes) -> str:
    return sha256(data).hexdigest()


def public_hex(key: Ed25519PrivateKey) -> str:
    return key.public_key().public_bytes_raw().hex()


def signed_bytes(payload_type: str, payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    kind = payload_type.encode()
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)


def seal(payload: bytes, signer: str, key: Ed25519PrivateKey) -> bytes:
    signature = key.sign(signed_bytes(PAYLOAD_TYPE, payload))
    return orjson.dumps(
        {
            "payloadType": PAYLOAD_TYPE,
            "payload": b64encode(payload).decode(),
            "signatures": [{"keyid": signer, "sig": b64encode(signature).decode()}],
        }
    )


def unseal(envelope: bytes, pinned: Mapping[str, str]) -> VerifiedPayload:
    """The payload, if the peer that the envelope names signed it with its pinned key."""
    if len(envelope) > ENVELOPE_BYTES_MAX:
        raise RefusedError("oversized", f"{len(envelope)} bytes")
    try:
        parts = orjson.loads(envelope)
        (signature,) = parts["signatures"]
        signer, payload_type = str(signature["keyid"]), parts["payloadType"]
        payload, proof = _decoded(parts["payload"]), _decoded(signature["sig"])
    except (ValueError, KeyError, TypeError) as error:
        raise RefusedError("malformed", "not a DSSE envelope with one signature") from error
    if payload_type != PAYLOAD_TYPE:
        raise RefusedError("malformed", "unknown payload type")
    if signer not in pinned:
        raise RefusedError("unknown_signer")
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(pinned[signer]))
        key.verify(proof, signed_bytes(PAYLOAD_TYPE, payload))
    except InvalidSignature as error:
        raise RefusedError("bad_signature", f"not signed by {signer}") from error
    return VerifiedPayload(signer, payload)


def _decoded(text: str) -> bytes:
    """DSSE allows both base64 alphabets."""
    return b64decode(text, altchars=b"-_", validate=True)
