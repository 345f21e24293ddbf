"""What the agent stores of the records that it has, and of each peer that it syncs with."""

from pydantic import BaseModel

from collective_services.peers.protocol.records import Record


class StoredRecord(BaseModel, extra="forbid"):
    """A record of this peer or another, whether or not it has been checked or admitted."""

    record: Record
    key: str  # the public key that signed it
    envelope: str | None = None  # kept for this peer's own records only
    audience: set[str] = set()  # who may be sent it, or has been
    held_up: bool | None = None  # whether a local backtest confirmed it; None if untested


class SyncState(BaseModel, extra="forbid"):
    last_hello: float = 0  # when its latest hello was signed
    last_arrival: float | None = None  # when that hello arrived, by this peer's clock
    heard: float | None = None  # the time of its latest hello that left no record to fetch
    inventory: str | None = None  # the digest of `listing`
    listing: set[str] = set()  # the ids of the records that it has for this peer
    missing: set[str] = set()  # those not yet fetched
    knows: str | None = None  # this peer's inventory, as the other last saw it
    allowance_day: int = 0
    checks_granted: int = 0  # backtests run for it on `allowance_day`
