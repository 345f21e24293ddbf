"""Which series is in which coalition: the sparse `member` column of a table."""

import numpy as np

from collective_ai.runtime.arrays import Ints, Records, Rows, grown
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.protocol.commands import MemberResponse, Relation
from collective_ai.runtime.settings.coalitions import MEMBERS_MAX
from collective_ai.runtime.state.table import SeriesTable, SparseColumn
from collective_services.comparator.checks.relations.rounds import MEMBER

_FITTED = (
    "offset_seconds",
    "mean",
    "spread",
    "own_error",
    "reach",
    "noise",
    "threshold",
    "is_rate",
)


class CoalitionMembership:
    """Stored members name their coalition, since rows and slots change. The rest is a cache."""

    def __init__(self, table: SeriesTable) -> None:
        self._table = table
        self._size, self._generation = 0, table.generation
        self._partners: Rows = np.zeros(0, np.int32)  # for each slot, its coalition's slots
        self.owners: Rows = np.zeros(0, np.int32)  # each slot's table row

    @property
    def column(self) -> SparseColumn:
        return self._table.sparse["member"]

    def kernel_arrays(self) -> tuple[Records, Rows, Rows, Rows] | None:
        """As `rounds.judge` takes it; None if there has never been a coalition."""
        table, column = self._table, self.column
        if len(column.records) == 1:
            return None
        first = self._size if table.generation == self._generation else 0
        if first < table.size:
            self._link(column.slots[first : table.size].nonzero()[0] + first)
        self._size, self._generation = table.size, table.generation
        return column.records, column.slots, self._partners.reshape(-1, MEMBERS_MAX), self.owners

    def coalition_of(self, row: int) -> str | None:
        slot = self.column.slots[row]
        return _id_of(self.column.records["coalition"][slot]) if slot else None

    def state_of(self, row: int) -> Record:
        """The `COALITION_STATE` of a member's coalition."""
        self.kernel_arrays()
        first_member = self._partners[MEMBERS_MAX * self.column.slots[row]]
        return self.column.records["shared"][first_member]

    def add(self, coalition_id: str, rows: list[int], relation: Relation, time: float) -> None:
        records = np.zeros(len(rows), MEMBER)
        members, state = relation["members"], records["shared"]
        records["coalition"], records["size"] = int(coalition_id, 16), len(rows)
        records["number"], records["recent_error"], records["ts"] = range(len(rows)), 1, time
        records["weights"][:, : len(rows)] = [member["weights"] for member in members]
        for field in _FITTED:
            records[field] = [member[field] for member in members]  # type: ignore[literal-required]
        for member, response in zip(members, records["response"], strict=True):
            for field in MemberResponse.__annotations__ if "response" in member else ():
                response[field] = member["response"][field]  # type: ignore[literal-required]
        state["cadence"], state["rounds"] = relation["cadence_seconds"], relation["readings"]
        state["confidence"] = relation["explained"]
        slots = [self.column.put(row) for row in rows]
        self.column.records[slots] = records
        self._link(np.array(rows))

    def _link(self, rows: Ints) -> None:
        """Cache the slots of each member's partners. `rows` must hold whole coalitions."""
        records, slots = self.column.records, self.column.slots[rows]
        self.owners = grown(self.owners, len(records))
        self._partners = grown(self._partners, MEMBERS_MAX * len(records))
        ids, places = np.unique(records["coalition"][slots], return_inverse=True)
        member_slots = np.zeros((len(ids), MEMBERS_MAX), np.int32)
        member_slots[places, records["number"][slots]] = slots
        self._partners.reshape(-1, MEMBERS_MAX)[slots] = member_slots[places]
        self.owners[slots] = rows


def coalitions_among(column: SparseColumn, rows: Ints) -> dict[str, list[int]]:
    """Each coalition's rows in the order of their member numbers, by ascending id."""
    rows = rows[column.slots[rows] > 0]
    ids, numbers = (column.records[field][column.slots[rows]] for field in ("coalition", "number"))
    coalitions: dict[str, list[int]] = {}
    for at in np.lexsort((numbers, ids)).tolist():
        coalitions.setdefault(_id_of(ids[at]), []).append(int(rows[at]))
    return coalitions


def _id_of(coalition: np.uint64) -> str:
    return f"{int(coalition):016x}"
