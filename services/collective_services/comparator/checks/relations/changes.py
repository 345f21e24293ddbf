"""The steps that lead from one division of a room to the next."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from hashlib import blake2b
from typing import Literal, TypeAlias

from collective_ai.runtime.protocol.commands import CoalitionChange, Divide, Relation

Step: TypeAlias = Literal["form", "join", "leave", "merge", "dissolve"]
#: The event types in each coalition, by its id.
Division: TypeAlias = Mapping[str, Sequence[str]]


def members_of(relation: Relation) -> list[str]:
    return [member["event_type"] for member in relation["members"]]


def identify(
    room: str, old: Division, relations: Sequence[Relation], time: float
) -> dict[str, Relation]:
    """The relations by id. An old id passes to the relation with most of its members, if two."""
    coalition_ids = {member: key for key, members in old.items() for member in members}
    overlaps = Counter(
        (coalition_ids[member], index)
        for index, relation in enumerate(relations)
        for member in members_of(relation)
        if member in coalition_ids
    )
    ids: dict[int, str] = {}
    for (key, index), overlap in overlaps.most_common():
        if overlap >= 2 and index not in ids and key not in ids.values():
            ids[index] = key
    return {
        ids.get(index) or _new_id(room, relation, time): relation
        for index, relation in enumerate(relations)
    }


def changes(
    old: Division, new: Mapping[str, Relation], divide: Divide
) -> Iterator[CoalitionChange]:
    """Departing members are listed first, so that no series is ever in two coalitions."""
    time, policy = divide["time"], divide["policy"].replace("_", " ")
    coalition_ids = {
        member: key for key, relation in new.items() for member in members_of(relation)
    }
    absorbed: dict[str, list[str]] = {key: [] for key in new}
    for key, members in old.items():
        gone = [member for member in members if coalition_ids.get(member) != key]
        successors = {coalition_ids.get(member, "") for member in members}
        if key in new and gone:
            moved = all(member in coalition_ids for member in gone)
            why = "They fit another coalition better." if moved else "They no longer fit it."
            yield change("leave", key, gone, [m for m in members if m not in gone], why, time)
        elif gone and len(successors) == 1 and (successor := successors.pop()) in old:
            absorbed[successor].append(key)
        elif gone:
            why = "Its members no longer predict one another, or fit other coalitions better."
            yield change("dissolve", key, gone, [], why, time)
    for key, relation in new.items():
        admits = (
            "the settings declare" if relation.get("is_declared") else f"the {policy} policy admits"
        )
        why = (
            f"Over {relation['readings']:,} readings the members explain"
            f" {relation['explained']:.1%} of one another's variance,"
            f" and {admits} them."
        )
        members = [member for member in old.get(key, ()) if coalition_ids.get(member) == key]
        if merged := [member for other in absorbed[key] for member in old[other]]:
            members += merged
            yield change("merge", key, merged, members, why, time) | {"absorbed": absorbed[key]}
        if joined := [member for member in members_of(relation) if member not in members]:
            yield change("join" if members else "form", key, joined, members + joined, why, time)


def change(
    step: Step, key: str, series: Sequence[str], members: Sequence[str], cause: str, time: float
) -> CoalitionChange:
    return {
        "notice": "coalition",
        "change": step,
        "coalition_id": key,
        "series": sorted(series),
        "members": sorted(members),
        "absorbed": [],
        "cause": cause,
        "time": time,
    }


def _new_id(room: str, relation: Relation, time: float) -> str:
    identity = "\n".join([room, repr(float(time)), *members_of(relation)])
    return blake2b(identity.encode(), digest_size=8).hexdigest()
