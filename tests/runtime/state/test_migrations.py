"""The changes that migrations are made of, and the strict loading that follows them."""

from dataclasses import dataclass

import numpy as np
import orjson
import pytest
from pydantic import TypeAdapter

from collective_ai.runtime.state.baselines import per_mode
from collective_ai.runtime.state.migrations import STATE_FORMAT, Incompatible, changes, migrate
from collective_ai.runtime.state.migrations.changes import apply_changes
from collective_ai.runtime.state.strict import from_row, load_json
from collective_ai.runtime.state.table import SeriesTable

OLD = np.dtype([("a", "f8"), ("inner", [("x", "f4"), ("y", "i1")], 2), ("gone", "?")], align=True)


def table_of(dtype, state=None, name="model"):
    return SeriesTable({name: dtype}, {name: per_mode(dtype)}, state=state)


def old_state():
    table = table_of(OLD)
    for name in ("one", "two"):
        table.row(name, arrival=1.0)
    table.columns["model"]["a"][:2] = 1, 2
    table.columns["model"]["inner"]["x"][:2] = [3, 4], [5, 6]
    slot = table.sparse["model"].put(1)
    table.sparse["model"].records["modes"]["inner"]["x"][slot, 3] = 7, 8
    return table.save()


def test_a_column_is_converted_at_any_depth_and_in_every_mode():
    steps = [
        changes.rename("column/model.inner.x", "level"),
        changes.drop("column/model.inner.y"),
        changes.add("column/model.inner.recent", np.full(3, 9, "f4")),
        changes.drop("column/model.gone"),
        changes.add("column/model.twice", lambda model: 2 * model["a"]),
        changes.convert("column/model.a", lambda a: a.astype("f4")),
        changes.rename("column/model", "column/fit"),
    ]
    inner = [("recent", "f4", 3), ("level", "f4")]
    new = np.dtype([("twice", "f8"), ("inner", inner, 2), ("a", "f4")], align=True)
    table = table_of(new, apply_changes(steps, old_state()), "fit")
    dense, sparse = table.columns["fit"][:2], table.sparse["fit"]
    assert dense["a"].tolist() == [1, 2]
    assert dense["twice"].tolist() == [2, 4]
    assert dense["inner"]["level"].tolist() == [[3, 4], [5, 6]]
    assert (dense["inner"]["recent"] == 9).all()
    assert sparse.slots[0] == 0
    assert sparse.records["modes"]["inner"]["level"][sparse.slots[1], 3].tolist() == [7, 8]


def test_columns_come_and_go():
    new = np.dtype([("count", "i8")])
    steps = [
        changes.drop("column/model"),
        changes.add_column("fit", np.ones((), new)),
        changes.add_column("fit", np.zeros((), per_mode(new)), sparse=True),
    ]
    table = table_of(new, apply_changes(steps, old_state()), "fit")
    assert table.columns["fit"]["count"][:2].tolist() == [1, 1]


def test_json_is_converted_by_key_and_by_place():
    state = {"book": b"5", "list/0": b'[{"kind":"a","row":[1,2]},{"kind":"b","row":[3,4]}]'}
    steps = [
        changes.rename("book", "serial"),
        changes.rename("list/*", "items/*"),
        changes.where("items/*.*", {"kind": "a"}, changes.add("new", [])),
        changes.drop("items/*.*.row.0"),
        changes.add("items/*.*.row.1", None),
        changes.rename("items/*.*.kind", "type"),
        changes.rename("items/*.*.optional", "absent"),
        changes.add("extra", {"n": 0}),
    ]
    assert {name: orjson.loads(part) for name, part in apply_changes(steps, state).items()} == {
        "serial": 5,
        "items/0": [{"type": "a", "row": [2, None], "new": []}, {"type": "b", "row": [4, None]}],
        "extra": {"n": 0},
    }


def test_a_misspelled_field_is_an_error():
    with pytest.raises(ValueError, match="names the field z"):
        apply_changes([changes.drop("column/model.inner.z")], old_state())


def test_reordered_fields_keep_their_values():
    reordered = np.dtype([("gone", "?"), ("inner", [("y", "i1"), ("x", "f4")], 2), ("a", "f8")])
    column = table_of(reordered, old_state()).columns["model"][:2]
    assert column["a"].tolist() == [1, 2]
    assert column["inner"]["x"].tolist() == [[3, 4], [5, 6]]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (changes.rename("column/model.inner.x", "z"), "model.inner lacks x and has an unknown z"),
        (changes.drop("column/model.a"), "column/model lacks a"),
        (changes.convert("column/model.a", lambda a: a.astype("f4")), "float32, not float64"),
        (changes.convert("column/model.a", lambda a: a[..., None]), r"float64\[1\], not float64"),
        (changes.drop("column/model"), "lacks column/model and lacks sparse/model"),
        (changes.add_column("more", np.zeros((), OLD)), "has an unknown column/more"),
    ],
)
def test_a_table_refuses_any_other_difference(change, complaint):
    with pytest.raises(Incompatible, match=complaint):
        table_of(OLD, apply_changes([change], old_state()))


def test_a_newer_format_is_refused():
    with pytest.raises(Incompatible, match=f"has format {STATE_FORMAT + 1}"):
        migrate("predictor", old_state(), STATE_FORMAT + 1)


@dataclass
class Note:
    text: str
    count: int = 0


@pytest.mark.parametrize(
    ("stored", "complaint"),
    [
        (b'[{"text":"a"}]', "note lacks count"),
        (b'[{"text":"a","count":1,"old":2}]', "note has an unknown old"),
        (b'[{"text":[],"count":1}]', "note does not fit"),
    ],
)
def test_json_gets_no_default_and_loses_no_key(stored, complaint):
    notes = TypeAdapter(list[Note])
    assert load_json(notes, b'[{"count":1,"text":"a"}]', "note") == [Note("a", 1)]
    with pytest.raises(Incompatible, match=complaint):
        load_json(notes, stored, "note")


def test_a_row_needs_every_field():
    assert from_row(Note, ["a", 1]) == Note("a", 1)
    with pytest.raises(Incompatible, match="Note has 1 fields, not 2"):
        from_row(Note, ["a"])


def test_data_inside_other_data_takes_the_same_changes():
    steps = [changes.rename("list/*.*.old", "new"), changes.rename("list/*", "items/*")]
    steps += [changes.add("other", 0), changes.add_column("more", np.zeros((), OLD))]
    inside = changes.nested("carried", [changes.as_part("list/0", steps)])
    assert apply_changes([inside], {"carried": [{"old": 1}]}) == {"carried": [{"new": 1}]}
