"""JSON Lines and Parquet, whose columns have types and may be nested."""

import re
from collections.abc import Iterator
from typing import Any

from duckdb import DuckDBPyConnection

from collective_services.tools.replay.files.headers import clean
from collective_services.tools.replay.files.sql import identifier, quoted
from collective_services.tools.replay.files.tables import Column, Kind, Table, sample_rows
from collective_services.tools.replay.recording import RecordingError

_NUMBER_TYPES = re.compile(r"u?(tiny|small|big|huge)?int(eger)?|float|double|decimal")
_Leaf = tuple[str, tuple[str, ...], Kind]  # a column's SQL, its path and its kind


def json_as_text(database: DuckDBPyConnection, file: str) -> str:
    """A reader with every key that the file has, and none of DuckDB's guesses at dates."""
    found = database.sql(
        f"FROM read_json({file}, sample_size=-1, map_inference_threshold=-1,"
        " field_appearance_threshold=0, records=true)"
    )
    _refuse_renamed_keys(database, file, found.columns)

    def as_text(duck_type: Any) -> str:
        if duck_type.id != "struct":
            return "VARCHAR"
        fields = (f"{identifier(name)} {as_text(child)}" for name, child in duck_type.children)
        return f"STRUCT({', '.join(fields)})"

    types = ", ".join(
        f"{identifier(name)}: {quoted(as_text(duck_type))}"
        for name, duck_type in zip(found.columns, found.types, strict=True)
    )
    return f"read_json({file}, columns={{{types}}}, format='auto', records=true)"


def _refuse_renamed_keys(database: DuckDBPyConnection, file: str, names: list[str]) -> None:
    """Beside `Temp`, DuckDB calls `temp` `temp_1`, and then finds no values under that name."""
    lowered = {name.lower() for name in names}
    for name in names:
        key, _, number = name.rpartition("_")
        if number.isdigit() and key.lower() in lowered and key not in names:
            has_key = f"list_contains(json_keys(json), {quoted(key)})"
            if database.sql(f"FROM read_json_objects({file}) WHERE {has_key} LIMIT 1").fetchall():
                raise RecordingError(
                    f"the key {key!r} differs from another only in case: rename it"
                )


def typed_table(database: DuckDBPyConnection, call: str) -> Table:
    found = database.sql(f"FROM {call}")
    leaves = [
        leaf
        for name, duck_type in zip(found.columns, found.types, strict=True)
        for leaf in _leaves(identifier(name), (clean(name),), duck_type)
    ]
    leaves = _with_value_texts(leaves)
    selected = ", ".join(f"{sql} AS c{index}" for index, (sql, _, _) in enumerate(leaves))
    query = f"SELECT {selected} FROM {call}"
    rows = sample_rows(database, f"SELECT COLUMNS(*)::VARCHAR FROM ({query})")
    columns = [
        Column(f"c{index}", path[-1], [row[index] for row in rows], kind, path[:-1])
        for index, (_, path, kind) in enumerate(leaves)
    ]
    return Table(query, columns)


def _with_value_texts(leaves: list[_Leaf]) -> list[_Leaf]:
    """A typed column cannot hold both numbers and states, so an export has one for each."""
    sql_of = {path: sql for sql, path, _ in leaves}
    if not {("value",), ("value_text",)} <= sql_of.keys():
        return leaves
    both = f"coalesce({sql_of['value_text',]}, {sql_of['value',]}::VARCHAR)"
    merged: _Leaf = both, ("value",), "text"
    return [merged if e[1] == ("value",) else e for e in leaves if e[1] != ("value_text",)]


def _leaves(sql: str, path: tuple[str, ...], duck_type: Any) -> Iterator[_Leaf]:
    """As on the wire, a nested object is a child room unless it has a `value`."""
    if duck_type.id == "struct":
        children = dict(duck_type.children)
        if "value" in children:
            yield from _leaves(f'({sql})."value"', path, children["value"])
            return
        for name, child in children.items():
            yield from _leaves(f"({sql}).{identifier(name)}", (*path, clean(name)), child)
    elif _NUMBER_TYPES.fullmatch(duck_type.id):
        yield f"{sql}::DOUBLE" if duck_type.id == "float" else sql, path, "number"
    elif duck_type.id.startswith(("timestamp", "date")):
        yield sql, path, "time" if "zone" in duck_type.id or "tz" in duck_type.id else "local time"
    elif duck_type.id in ("list", "array"):
        yield f"to_json({sql})::VARCHAR", path, "text"
    else:
        yield f"{sql}::VARCHAR", path, "text"
