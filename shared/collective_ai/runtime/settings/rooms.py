"""Per-room settings: matched by subject pattern, and inherited down the tree.

A pattern is a reading's subject without `readings.`, such as `plant1.*.temperature`. It covers
what it names and everything below. Where several patterns set one key, the deepest wins, then
the one with fewer wildcards, then the later one.

A rule's key may also be a selector, such as `{namespace="shop"}`. Selectors win over patterns, and
among them the one with more matchers.

Operators' tunings are rules too, whose keys are `TUNED` and a room. They win over all others.
"""

import datetime as dt
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import chain, compress
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args
from urllib.parse import unquote
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from collective_ai.runtime.labels import labels_of
from collective_ai.runtime.names import in_subtree
from collective_ai.runtime.settings.coalitions import Groups
from collective_ai.runtime.settings.matchers import (
    LABEL_NAME,
    Matcher,
    all_match,
    is_selector,
    looks_like_matchers,
    parse_matchers,
)
from collective_ai.runtime.settings.metric_defaults import METRIC_DEFAULTS, group_of

VALUES_MAX = 16
TUNED = "(tuned) "

Priority = Literal["high", "normal", "low", "never"]
PRIORITIES: tuple[Priority, ...] = get_args(Priority)
Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
SeriesType = Literal[
    "auto", "gauge", "counter", "count", "bounded", "angle", "cycle", "on_change", "state"
]
Kind = Literal[
    "sensor", "model", "predictor", "comparator", "glue", "level", "bridge", "training", "inference"
]


def as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def known_timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"unknown timezone {name!r}: use a name such as Europe/Berlin") from None
    return name


Timezone = Annotated[str, AfterValidator(known_timezone)]


@lru_cache(maxsize=4096)
def _tokens(pattern: str) -> tuple[str | None, ...]:
    """A pattern's tokens, with None for `*`. A last `>` adds nothing to inheritance."""
    tokens = pattern.replace("/", ".").split(".")
    if tokens[-1] == ">":
        tokens.pop()
    if "" in tokens or ">" in tokens:
        raise ValueError(f"bad room pattern {pattern!r}: no token is empty, and '>' comes last")
    return tuple(None if token == "*" else unquote(token) for token in tokens)


def _valid_pattern(pattern: str) -> str:
    _tokens(pattern)
    return pattern


@lru_cache(maxsize=4096)
def _selector(key: str) -> tuple[Matcher, ...] | None:
    return parse_matchers(key) if is_selector(key) else None


def is_tuned(key: str) -> bool:
    return key.startswith(TUNED)


def without_tunings(rooms: Mapping[str, "RoomSettings"]) -> dict[str, "RoomSettings"]:
    return {key: rule for key, rule in rooms.items() if not is_tuned(key)}


def _valid_key(key: str) -> str:
    if is_tuned(key):
        raise ValueError(f"bad room pattern {key!r}: {TUNED}is kept for operators' tunings")
    return _valid_pattern(key) if _selector(key) is None else key


class _Labels(dict[str, str]):
    """Hashable, since series with equal settings share one rule."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


Labels = Annotated[
    dict[Annotated[str, Field(pattern=f"^{LABEL_NAME}$")], Annotated[str, Field(max_length=200)]],
    Field(max_length=VALUES_MAX),
    AfterValidator(lambda labels: _Labels(labels)),
]
RoomPattern = Annotated[str, AfterValidator(_valid_pattern)]
Values = Annotated[
    tuple[bool | float | str, ...], Field(max_length=VALUES_MAX), BeforeValidator(as_list)
]


class OffWhen(BaseModel):
    """One way to tell that a machine is off: by a field of its room, or by the local calendar."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    field: str | None = None
    equals: Values = ()
    below: float | None = None
    between: tuple[dt.time, dt.time] | None = None
    days: tuple[Weekday, ...] = ()
    dates: tuple[dt.date, ...] = ()

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        has_test = bool(self.equals) or self.below is not None
        by_calendar = bool(self.between or self.days or self.dates)
        if bool(self.field) != has_test or has_test == by_calendar:
            raise ValueError(
                "give either `field` with `equals` or `below`, or any of `between`, `days`, `dates`"
            )
        return self


class RoomSettings(BaseModel):
    """What a user can say about the series under a pattern. docs/rooms.md explains each key."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    name: str | None = Field(default=None, min_length=1, max_length=80)
    unit: str | None = Field(default=None, min_length=1, max_length=32)
    scale: float = Field(default=1.0, ge=1e-30, le=1e30)

    kind: Kind | None = None
    type: SeriesType = "auto"
    cadence_seconds: float | None = Field(default=None, gt=0, le=1e9)
    timezone: Timezone = "UTC"
    time_key: str | None = None

    sensitivity: float = Field(default=1.0, gt=0)
    direction: Literal["both", "up", "down"] = "both"
    min_deviation: float = Field(default=0.0, ge=0)
    lower_limit: float | None = None
    upper_limit: float | None = None
    alarm_values: Values = ()
    limits_while_off: bool = False
    invalid_values: Values = ()
    silent_after_seconds: Annotated[float, Field(gt=0)] | Literal["auto", "never"] = "auto"
    tolerance: float = Field(default=0.1, ge=0, lt=2)

    mode_from: str | None = None
    settling_seconds: float = Field(default=60.0, ge=0)
    off_when: Annotated[tuple[OffWhen, ...], BeforeValidator(as_list)] = ()
    on_shift: Literal["hold", "adapt"] = "hold"
    together: Groups = ()

    priority: Priority = "normal"
    page_after_seconds: float = Field(default=0.0, ge=0)
    lessons: Literal["off", "notes", "hold"] = "off"
    labels: Labels = Field(default_factory=_Labels)
    runbook_url: HttpUrl | None = None

    forecasts: bool = False
    trusted_forecaster: str | None = Field(default=None, min_length=1)
    write_back: bool | None = None

    @property
    def is_written_back(self) -> bool:
        asks = self.priority == "high" or self.forecasts
        return asks if self.write_back is None else self.write_back

    @property
    def off_field(self) -> str | None:
        return next((rule.field for rule in self.off_when if rule.field), None)

    @property
    def whole_room_keys(self) -> dict[str, object]:
        """Those that are set, of the keys that the sensor and the learner read, by room alone."""
        given = self.model_fields_set & {"timezone", "time_key", "mode_from", "together"}
        found = {key: getattr(self, key) for key in sorted(given)}
        return found | ({"off_when.field": self.off_field} if self.off_field else {})

    @property
    def alarms_while_off(self) -> bool:
        return self.limits_while_off or bool(self.alarm_values)

    @property
    def control_fields(self) -> frozenset[str]:
        """The fields that say how the room's others are judged: in one message, they go first."""
        return frozenset(field for field in (self.mode_from, self.off_field) if field)

    @model_validator(mode="after")
    def _one_off_field(self) -> Self:
        if sum(bool(rule.field) for rule in self.off_when) > 1:
            raise ValueError("only one rule of `off_when` may name a field")
        return self

    @model_validator(mode="after")
    def _limits_in_order(self) -> Self:
        lower, upper = self.lower_limit, self.upper_limit
        if lower is not None and upper is not None and lower > upper:
            raise ValueError(f"lower_limit {lower} is above upper_limit {upper}")
        return self

    @model_serializer(mode="wrap")
    def _only_what_was_set(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        # A default that was written out would, once read back, override what is inherited.
        return {key: value for key, value in dump(self).items() if key in self.model_fields_set}


def _usable_selectors(rooms: dict[str, RoomSettings]) -> dict[str, RoomSettings]:
    """Some keys are needed for a whole room, or before a message has become series."""
    for key, rule in rooms.items():
        given = [*rule.whole_room_keys, *(["kind"] if rule.kind else [])]
        if _selector(key) is not None and given:
            raise ValueError(f"{key} selects by labels, so it cannot set {given[0]}: use a pattern")
    return rooms


RuleKey = Annotated[str, AfterValidator(_valid_key)]
RoomRules = Annotated[
    dict[RuleKey, RoomSettings],
    AfterValidator(_usable_selectors),
]
DEFAULTS = RoomSettings()
_BY_NAME: dict[str | None, tuple[RoomSettings, ...]] = {None: ()}
_BY_NAME |= {group: (RoomSettings(**keys),) for group, keys in METRIC_DEFAULTS.items()}


def resolve(
    rooms: Mapping[str, RoomSettings], room: str, event_type: str = "", label_text: str = ""
) -> RoomSettings:
    """The settings of a series or, with no event type, of a room."""
    by_name = _BY_NAME[group_of(room, event_type)]
    if not rooms:
        return by_name[0] if by_name else DEFAULTS
    matching = matching_rules(rooms, room, event_type, label_text)
    return _merged((*by_name, *(rooms[pattern] for pattern in matching)))


def matching_rules(keys: Iterable[str], room: str, event_type: str, label_text: str) -> list[str]:
    """The keys of the rules that hold, the weakest first. No selector holds for a whole room."""
    path = [*room.split("/"), event_type] if event_type else room.split("/")
    index = _index(tuple(keys))
    matching = [
        key
        for is_literal, by_tokens in index.patterns.items()
        if len(is_literal) <= len(path)
        for key in by_tokens.get(tuple(compress(path, is_literal)), ())
    ]
    if index.tunings:
        matching += [key for key in index.tunings if in_subtree(room, key.removeprefix(TUNED))]
    if index.selectors and event_type:
        labels = matchable_labels(room, event_type, label_text)
        matching += [key for key, each in index.selectors.items() if all_match(each, labels)]
    return sorted(matching, key=index.ranks.__getitem__)


class _RuleIndex(NamedTuple):
    """A plant may have a rule for each of thousands of tags, so patterns are looked up."""

    # By which of their tokens are not `*`, and then by those tokens.
    patterns: dict[tuple[bool, ...], dict[tuple[str | None, ...], list[str]]]
    selectors: dict[str, tuple[Matcher, ...]]
    tunings: list[str]
    ranks: dict[str, int]  # from the weakest


@lru_cache(maxsize=16)
def _index(keys: tuple[str, ...]) -> _RuleIndex:
    index = _RuleIndex({}, {}, [], {})
    for rank, key in enumerate(sorted(keys, key=_specificity)):
        index.ranks[key] = rank
        if is_tuned(key):
            index.tunings.append(key)
        elif (matchers := _selector(key)) is not None:
            index.selectors[key] = matchers
        else:
            is_literal = tuple(token is not None for token in _tokens(key))
            by_tokens = index.patterns.setdefault(is_literal, {})
            by_tokens.setdefault(tuple(compress(_tokens(key), is_literal)), []).append(key)
    return index


def matchable_labels(room: str, event_type: str, label_text: str) -> dict[str, str]:
    """A series' own labels, and its name as labels."""
    name = {"room": room, "event_type": event_type, "__name__": event_type}
    return labels_of(room, label_text) | name


def unmatched_warning(key: str) -> str:
    lacks_braces = looks_like_matchers(key) and not is_selector(key)
    hint = f": to select by labels, write [rooms.'{{{key}}}']" if lacks_braces else ""
    return f"the rule [rooms.{key!r}] matches no series{hint}"


def declared_members(rooms: Mapping[str, RoomSettings]) -> list[tuple[str, str]]:
    """The key of each rule that has `together`, with each event type that it names."""
    named = ((key, each) for key, rule in rooms.items() for each in chain(*rule.together))
    return list(dict.fromkeys((key, each.replace("%2F", "/")) for key, each in named))


def covers(pattern: str, path: list[str]) -> bool:
    tokens = _tokens(pattern)
    return len(tokens) <= len(path) and all(
        token is None or token == segment for token, segment in zip(tokens, path, strict=False)
    )


def pattern_path(key: str) -> tuple[str | None, ...] | None:
    """The tokens of a rule's key, with None for `*`; None for a selector or a tuning."""
    return None if is_tuned(key) or _selector(key) is not None else _tokens(key)


def pattern_depth(key: str) -> int | None:
    """How many tokens a rule's key has; None for a selector or a tuning."""
    return None if (path := pattern_path(key)) is None else len(path)


def _specificity(key: str) -> tuple[int, int, int]:
    if is_tuned(key):
        return 2, key.count("/"), 0
    if (matchers := _selector(key)) is not None:
        return 1, len(matchers), 0
    tokens = _tokens(key)
    return 0, len(tokens), -tokens.count(None)


def _merged(layers: tuple[RoomSettings, ...]) -> RoomSettings:
    if len(layers) == 1:
        return layers[0]
    keys = {key: getattr(layer, key) for layer in layers for key in layer.model_fields_set}
    if "labels" in keys:  # Each label is inherited by itself.
        keys["labels"] = _Labels(item for layer in layers for item in layer.labels.items())
    return DEFAULTS.model_copy(update=keys) if keys else DEFAULTS
