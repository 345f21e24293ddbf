"""The changes that a migration is made of.

A path is names joined by dots. It leads through the parts of a state, the fields of records and the
keys of JSON alike: `column/detector.score.mean`, `incidents/*.*.members.*.unit`. `*` stands for
every item of a list or every key that matches, and a number for one place in a list.

`column/NAME` means the table's column of that name wherever it is: dense, sparse or per mode.

A path that is absent from JSON or from a state is skipped, since keys can be optional and a handoff
carries only some parts. A field that a record lacks is an error.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import orjson

Change = Callable[[Any], None]


class Fields(dict[str, Any]):
    """An array of records while it is converted: an array, or further `Fields`, for each field."""

    def __init__(self, records: Any) -> None:
        super().__init__({name: _as_fields(records[name]) for name in records.dtype.names})
        self.shape: tuple[int, ...] = records.shape

    def records(self) -> Any:
        arrays = {name: _as_array(field) for name, field in self.items()}
        dtype = [(name, a.dtype, a.shape[len(self.shape) :]) for name, a in arrays.items()]
        records = np.zeros(self.shape, dtype)
        for name, array in arrays.items():
            records[name] = array
        return records


class _OpenedState(dict[str, Any]):
    """A state while it is converted. A part is decoded when a path first enters it."""


def apply_changes(changes: Sequence[Change], stored: Any) -> Any:
    """Convert a state, an array of records or a JSON value."""
    if not changes:
        return stored
    is_state = isinstance(stored, dict) and all(map(_is_encoded, stored.values()))
    root = _OpenedState(stored) if is_state else _as_fields(stored)
    for change in changes:
        change(root)
    if is_state:
        return {name: _encoded(part) for name, part in root.items()}
    return _as_array(root)


def rename(path: str, new_name: str) -> Change:
    """Rename the last step of the path. For a column or numbered parts, `new_name` is spelled like
    the old one: `rename("column/a", "column/b")`, `rename("gaps/*", "recent/*")`."""

    def change(root: Any) -> None:
        for parent, key in _existing(root, path):
            name = new_name
            if isinstance(parent, _OpenedState) and path.startswith("column/"):
                name = name.replace("column/", key[: key.index("/") + 1], 1)
            elif path.endswith("*"):
                name = name.replace("*", key[len(path.rpartition(".")[2]) - 1 :])
            if name in parent:
                raise ValueError(f"cannot rename {path}: there is already a {name}")
            items = [(name if each == key else each, value) for each, value in parent.items()]
            parent.clear()
            parent.update(items)

    return change


def drop(path: str) -> Change:
    def change(root: Any) -> None:
        for parent, key in reversed(list(_existing(root, path))):
            del parent[key]

    return change


def add(path: str, value: Any) -> Change:
    """Add a field, a part, a JSON key or a place in a list.

    A field takes its type and length from `value`: `np.float32(0)`, `np.zeros(8, "f4")`. `value`
    may be a function of the parent, which for records returns a whole array.
    """
    parent_path, _, key = path.rpartition(".")

    def change(root: Any) -> None:
        for parent in _nodes(root, parent_path):
            if callable(value):
                new = _as_fields(value(parent))
            elif isinstance(parent, Fields):
                new = _filled(parent.shape, value)
            else:
                new = deepcopy(value)
            if isinstance(parent, list):
                parent.insert(int(key), new)
            elif key in parent:
                raise ValueError(f"cannot add {path}: it is there already")
            else:
                parent[key] = new

    return change


def add_column(name: str, record: Any, sparse: bool = False) -> Change:
    """Give every series this record, such as `np.zeros((), [...])`. A sparse column is empty."""

    def change(state: Any) -> None:
        if "names/offsets" not in state:
            return
        if sparse:
            state[f"owners/{name}"] = np.zeros(0, np.int32)
            state[f"sparse/{name}"] = _filled((0,), record)
        else:
            state[f"column/{name}"] = _filled((len(state["names/offsets"]) - 1,), record)

    return change


def convert(path: str, function: Callable[[Any], Any]) -> Change:
    """Replace each value at the path with `function(value)`. A field comes as a whole array."""

    def change(root: Any) -> None:
        for parent, key in _existing(root, path):
            if not (path.startswith("column/") and str(key).startswith("owners/")):
                parent[key] = _as_fields(function(_child(parent, key)))

    return change


def edit(path: str, function: Callable[[Any], None]) -> Change:
    """Let a function change each dict, list or `Fields` at the path in place. "" is the whole."""

    def change(root: Any) -> None:
        for node in _nodes(root, path):
            function(node)

    return change


def where(path: str, wanted: Mapping[str, Any], *changes: Change) -> Change:
    """Apply changes to the JSON objects at the path that have these values."""

    def change_matching(node: Any) -> None:
        if all(node.get(key) == value for key, value in wanted.items()):
            for change in changes:
                change(node)

    return edit(path, change_matching)


def nested(path: str, changes: Sequence[Change]) -> Change:
    """Apply the changes of another kind of data to each JSON value at the path."""
    return convert(path, lambda value: apply_changes(changes, value))


def as_part(name: str, changes: Sequence[Change]) -> Change:
    """Apply a state's changes to JSON that is one part of it, on its own."""

    def change(root: Any) -> None:
        state = _OpenedState({name: root})
        for each in changes:
            each(state)
        converted = next(iter(state.values())).copy()
        root.clear()
        (root.extend if isinstance(root, list) else root.update)(converted)

    return change


def part(state: Any, name: str) -> Any:
    """One part of a state as `Fields` or JSON, for a function that needs several."""
    return _child(state, name)


def _nodes(root: Any, path: str) -> list[Any]:
    """The containers at the path."""
    nodes = [root]
    for name in path.split(".") if path else ():
        children = [_entered(node, key) for node in nodes for key in _keys(node, name)]
        nodes = [child for child in children if isinstance(child, dict | list)]
    return nodes


def _existing(root: Any, path: str) -> Iterator[tuple[Any, Any]]:
    parent_path, _, name = path.rpartition(".")
    for parent in _nodes(root, parent_path):
        for key in _keys(parent, name):
            yield parent, key


def _keys(node: Any, name: str) -> list[Any]:
    if isinstance(node, list):
        return [at for at in range(len(node)) if name in ("*", str(at))]
    if isinstance(node, _OpenedState) and name.startswith("column/"):
        spellings = (name.replace("column/", kind, 1) for kind in ("column/", "sparse/", "owners/"))
        return [key for key in spellings if key in node]
    if "*" in name:
        return [key for key in node if fnmatchcase(key, name)]
    if isinstance(node, Fields) and name not in node:
        raise ValueError(f"a migration names the field {name}, but there are only {list(node)}")
    return [name] if name in node else []


def _entered(node: Any, key: Any) -> Any:
    """The child, or for a column kept per mode, the records inside it."""
    child = _child(node, key)
    return child["modes"] if isinstance(child, Fields) and list(child) == ["modes"] else child


def _child(node: Any, key: Any) -> Any:
    if isinstance(node, _OpenedState):
        stored = node[key]
        node[key] = orjson.loads(stored) if isinstance(stored, bytes) else _as_fields(stored)
    return node[key]


def _filled(shape: tuple[int, ...], value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"a new field needs a NumPy value, which gives its type, not {value!r}")
    return _as_fields(np.broadcast_to(value, shape + value.shape).copy())


def _as_fields(value: Any) -> Any:
    return Fields(value) if isinstance(value, np.ndarray) and value.dtype.names else value


def _as_array(value: Any) -> Any:
    return value.records() if isinstance(value, Fields) else value


def _is_encoded(part: Any) -> bool:
    return isinstance(part, bytes | np.ndarray)


def _encoded(part: Any) -> Any:
    part = _as_array(part)
    return part if _is_encoded(part) else orjson.dumps(part)
