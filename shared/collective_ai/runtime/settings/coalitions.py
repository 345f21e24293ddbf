"""The `[coalitions]` section: series of one room that predict one another."""

from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field

from collective_ai.runtime.settings.deployment import Section

#: More members say little more about who is at fault, and a round costs their square.
MEMBERS_MAX = 8

ValueName: TypeAlias = Literal["gain", "coverage", "diversity"]
PolicyName: TypeAlias = Literal["prune", "threshold", "magnitude", "active_inference"]


def _as_groups(value: object) -> object:
    is_one = isinstance(value, list | tuple) and any(isinstance(each, str) for each in value)
    return [value] if is_one else value


def _valid_groups(groups: tuple[tuple[str, ...], ...]) -> tuple[tuple[str, ...], ...]:
    names = [name for group in groups for name in group]
    for name in names:
        if "/" in name:
            raise ValueError(
                f"{name!r} names another room, and rooms are judged apart: publish series that"
                " belong together to one room (a slash in an event type is written %2F)"
            )
        if names.count(name) > 1:
            raise ValueError(f"{name!r} is named twice: a series can be in only one group")
    if not all(2 <= len(group) <= MEMBERS_MAX for group in groups):
        raise ValueError(f"a group has 2 to {MEMBERS_MAX} series")
    return groups


#: The room setting `together`: one list of event types, or several.
Groups = Annotated[
    tuple[tuple[str, ...], ...], BeforeValidator(_as_groups), AfterValidator(_valid_groups)
]


class CoalitionSettings(Section):
    enabled: bool = Field(True, description="Whether the learner looks for coalitions.")
    pages: bool = Field(False, description="Whether a relation that was not declared can page.")
    value: ValueName = Field("gain", description="What the search for coalitions maximises.")
    policy: PolicyName = Field("prune", description="What decides who joins and who leaves.")
    feedback: bool = Field(True, description="Whether operators' feedback weighs on the value.")
    search_work: int = Field(
        20, ge=1, le=10_000, description="Candidate divisions that a search tries for each series."
    )
