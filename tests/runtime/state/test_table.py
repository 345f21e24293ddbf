import numpy as np

from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.state.table import SeriesTable
from tests.runtime.state.tables import table_of


def contents(table):
    extra = table.sparse["extra"]
    return {
        name: (
            table.columns["model"]["level"][row],
            extra.records["level"][extra.slots[row]],
            table.notes.get(name),
        )
        for row, name in enumerate(table.names)
    }


def test_a_full_table_refuses_new_series_and_keeps_the_old():
    table = table_of(["a\x1fx", "b\x1fx"], series_max=3)
    frame = Frame.of(["c\x1fx", "d\x1fx", "a\x1fx"], [1, 0, 2], 0, [1, 2, 3])
    assert table.rows_for(frame).tolist() == [2, -1, 0]


def test_a_subtree_moves_to_another_table_whole():
    table = table_of([f"{site}/{n}\x1fx" for site in "ab" for n in range(5)])
    before = contents(table)
    moving = table.names.under("a")
    other = SeriesTable.like(table.save())
    other.absorb(table.export(moving))
    other.absorb(table.export(moving))
    table.drop(moving)
    assert (other.size, table.size, len(table.notes)) == (5, 5, 3)
    assert contents(table) | contents(other) == before


def test_dropping_series_copies_no_column_and_leaves_clean_rows_for_new_ones():
    table = table_of([f"r/{n}\x1fx" for n in range(50)])
    before, column = contents(table), table.columns["model"]
    dropped = np.random.default_rng(1).random(50) < 0.4
    kept = {name: before[name] for name, gone in zip(before, dropped, strict=True) if not gone}
    table.drop(dropped)
    assert table.columns["model"] is column
    table.row("new\x1fx", 0.0)
    assert contents(table) == kept | {"new\x1fx": (0, 0, None)}
