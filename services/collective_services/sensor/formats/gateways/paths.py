"""Follows the paths of `FieldPaths` through a JSON document."""

from collections.abc import Iterator
from typing import Any, TypeAlias

Keys: TypeAlias = tuple[str, ...]
#: The objects around an item, the nearest first.
Parents: TypeAlias = tuple[dict[str, Any], ...]

EVERY_KEY = "*"
ABSENT: Any = object()


def alternatives(path: str | None) -> tuple[Keys, ...]:
    return tuple(tuple(each.split(".")) for each in path.split("|")) if path else ()


def find(paths: tuple[Keys, ...], node: Any, default: Any = None) -> Any:
    """What the first path that exists leads to."""
    for keys in paths:
        found = node
        for key in keys:
            if type(found) is not dict or key not in found:
                break
            found = found[key]
        else:
            return found
    return default


def find_nearest(paths: tuple[Keys, ...], parents: Parents) -> Any:
    for each in parents:
        if (found := find(paths, each)) is not None:
            return found
    return None


def groups(
    node: Any, keys: Keys, parents: Parents = (), names: Keys = ()
) -> Iterator[tuple[Parents, Keys, list[tuple[str | None, Any]]]]:
    """The items at the end of a path, with the objects around them and the keys that `*` matched.

    An array on the way stands for each of its elements. A last `*` gives each item its own key.
    """
    if not keys:
        yield parents, names, [(None, item) for item in (node if type(node) is list else [node])]
        return
    for each in node if type(node) is list else [node]:
        if type(each) is not dict:
            continue
        if keys == (EVERY_KEY,):
            yield parents, names, list(each.items())
        elif keys[0] == EVERY_KEY:
            for key, child in each.items():
                yield from groups(child, keys[1:], parents, (*names, key))
        elif keys[0] in each:
            yield from groups(each[keys[0]], keys[1:], (each, *parents), names)
