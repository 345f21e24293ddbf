"""Checks the stored chain against itself, and against what focus holds."""

from typing_extensions import TypedDict  # the one that pydantic reads on Python 3.11

from collective_services.focus.history.groups import Groups
from collective_services.focus.history.ledger import Ledger
from collective_services.focus.history.records import GENESIS, is_intact, unseal


class ChainFault(TypedDict):
    record: int | None  # None if it is the oldest that the stream holds, whose number is unknown
    problem: str


class Verification(TypedDict):
    intact: bool
    records: int  # that passed the check
    first: int | None
    last: int
    hash: str  # of the last record
    fault: ChainFault | None


class Verifier:
    """Copies the ledger's state. Pass the stream's messages to `take`, in order."""

    def __init__(self, ledger: Ledger) -> None:
        self._last, self._last_hash, self._live = ledger.number, ledger.hash, list(ledger.groups)
        self._unpublished = bytes(ledger.unpublished)
        self._first = self._next = None if ledger.has_filled else 1
        self._previous = None if ledger.has_filled else GENESIS
        self._groups: Groups | None = None  # known from the first snapshot on
        self._fault: ChainFault | None = None

    def take(self, message: bytes) -> None:
        for line in message.splitlines():
            self._fault = self._fault or self._check(line)

    def verification(self) -> Verification:
        self.take(self._unpublished)
        fault = self._fault or self._check_end()
        return {
            "intact": fault is None,
            "records": (self._next or 0) - (self._first or 0),
            "first": self._first,
            "last": self._last,
            "hash": self._last_hash,
            "fault": fault,
        }

    def _check(self, line: bytes) -> ChainFault | None:
        if not is_intact(line):
            return ChainFault(record=self._next, problem="was altered: it does not match its hash")
        try:
            link, entry = unseal(line)
            number = self._next or link["number"]
            if link["number"] > number:
                return ChainFault(
                    record=number, problem=f"is missing: the next is {link['number']}"
                )
            if link["number"] < number or number > self._last:
                return ChainFault(record=link["number"], problem="is out of place, or was added")
            if self._previous not in (None, link["previous"]):
                problem = "was altered, or the one after it: their hashes do not link"
                return ChainFault(record=max(number - 1, 1), problem=problem)
            if entry["change"] == "snapshot" and not entry["part"]:
                self._groups = self._groups or Groups()
            if self._groups:
                self._groups.apply(entry)
        except (ValueError, LookupError, TypeError):
            return ChainFault(record=self._next, problem="was altered: it is not a record")
        self._first, self._next, self._previous = self._first or number, number + 1, link["hash"]
        return None

    def _check_end(self) -> ChainFault | None:
        if self._last and (self._next or 0) <= self._last:
            return ChainFault(record=self._next, problem=f"is missing: focus wrote {self._last}")
        if self._previous != self._last_hash:
            problem = "was altered, perhaps with others before it: focus holds another hash"
            return ChainFault(record=self._last, problem=problem)
        if self._groups and list(self._groups) != self._live:
            return ChainFault(record=self._last, problem="leaves groups that are not the live ones")
        return None
