"""Which records have been withdrawn."""

from collective_services.peers.local_peer import LocalPeer
from collective_services.peers.protocol.records import Offer, Record, Reference, Withdrawal


class WithdrawalIndex:
    """Which records are withdrawn. A withdrawal reaches only records of its own issuer."""

    def __init__(self, local: LocalPeer) -> None:
        self._versions: dict[tuple[str, str], int] = {}
        self._reasons: dict[tuple[str, str], str] = {}
        for _, withdrawal in local.records_of(Withdrawal):
            target = withdrawal.issuer, withdrawal.target
            self._versions[target] = max(withdrawal.version, self._versions.get(target, 0))
            if withdrawal.version == self._versions[target]:
                self._reasons[target] = withdrawal.reason

    def has(self, digest: str, record: Record) -> bool:
        if isinstance(record, Offer):
            return self.covers(record)
        return (record.issuer, digest) in self._versions

    def covers(self, offer: Offer | Reference) -> bool:
        return offer.version <= self._versions.get((offer.issuer, offer.id), 0)

    def reason_for(self, offer: Offer) -> str | None:
        return self._reasons.get((offer.issuer, offer.id)) if self.covers(offer) else None
