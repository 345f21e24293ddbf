"""Label matchers as Prometheus writes them: `team="db", env=~"prod|staging"`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any

import re2
from pydantic import PlainSerializer, PlainValidator

#: The memory of one compiled pattern. It holds a list of some thousand names.
PATTERN_BYTES_MAX = 1024**2
LABEL_NAME = r"[a-zA-Z_][a-zA-Z0-9_]*"
_MATCHER = re.compile(
    rf"""\s*+(?P<label>{LABEL_NAME})\s*+(?P<operator>=~|!~|!=|=)\s*+
    (?: "(?P<double>(?:[^"\\]|\\.)*)" | '(?P<single>[^']*)' | (?P<bare>[^,"'=~][^,"']*+)? )
    \s*+(?:,\s*|$)""",
    re.VERBOSE,
)
_SELECTOR = re.compile(r"([a-zA-Z_:][\w:.]*)?\s*\{(.*)\}", re.DOTALL)
_BEGINS_WITH_MATCHER = re.compile(rf"\s*{LABEL_NAME}\s*(=|!=|!~)")


@dataclass(frozen=True)
class Matcher:
    label: str
    operator: str
    value: str

    def matches(self, labels: Mapping[str, str]) -> bool:
        """A missing label is an empty one, and a regular expression must match the whole value."""
        actual = labels.get(self.label, "")
        is_pattern = self.operator.endswith("~")
        is_same = _is_match(self.value, actual) if is_pattern else actual == self.value
        return is_same != self.operator.startswith("!")

    def __str__(self) -> str:
        escaped = self.value.replace("\\", "\\\\").replace('"', '\\"')
        return f'{self.label}{self.operator}"{escaped}"'


def parse_matchers(given: object) -> tuple[Matcher, ...]:
    """From text, a list of texts, or a table of labels and the values that they must equal."""
    if isinstance(given, str):
        return _parse_text(given)
    if isinstance(given, list | tuple):
        return tuple(matcher for each in given for matcher in parse_matchers(each))
    if isinstance(given, dict) and all(isinstance(each, str) for each in given.values()):
        return parse_matchers([str(Matcher(label, "=", value)) for label, value in given.items()])
    raise ValueError('give matchers as text, such as \'team="db", env=~"prod|staging"\'')


def is_selector(text: str) -> bool:
    """Whether it has the form `{label="value"}` or `metric{…}`. Its matchers may be unsound."""
    found = _SELECTOR.fullmatch(text)
    return bool(found and (not found[2].strip() or _BEGINS_WITH_MATCHER.match(found[2])))


def looks_like_matchers(text: str) -> bool:
    """For text that may also be a room. A room such as `cpu=0/disk` has a slash, and no quote."""
    is_path = "/" in text and not {'"', "'"} & set(text)
    return is_selector(text) or bool(_BEGINS_WITH_MATCHER.match(text) and not is_path)


def all_match(matchers: Iterable[Matcher], labels: Mapping[str, str]) -> bool:
    return all(matcher.matches(labels) for matcher in matchers)


@lru_cache(maxsize=4096)
def _is_match(pattern: str, value: str) -> bool:
    """Many series share a label's value, and a call of RE2 takes microseconds."""
    return bool(_compiled(pattern).fullmatch(value))


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Any:
    """RE2 is Prometheus' dialect, and no pattern makes it take more than linear time."""
    options = re2.Options()
    options.dot_nl, options.never_capture, options.log_errors = True, True, False
    options.max_mem = PATTERN_BYTES_MAX
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise ValueError(f"bad regular expression {pattern!r}: {cause}") from None


@lru_cache(maxsize=4096)
def _parse_text(text: str) -> tuple[Matcher, ...]:
    rest, matchers = text.strip(), []
    if selector := _SELECTOR.fullmatch(rest):
        rest = selector[2].strip()
        matchers += [Matcher("__name__", "=", selector[1])] if selector[1] else []
    while rest:
        if not (found := _MATCHER.match(rest)):
            raise ValueError(f'bad matcher {rest!r}: write label="value", or use !=, =~ or !~')
        quoted = re.sub(r'\\(["\\])', r"\1", found["double"] or "")
        value = quoted or found["single"] or (found["bare"] or "").strip()
        if found["operator"].endswith("~"):
            _compiled(value)
        matchers.append(Matcher(found["label"], found["operator"], value))
        rest = rest[found.end() :]
    return tuple(matchers)


Matchers = Annotated[
    tuple[Matcher, ...],
    PlainValidator(parse_matchers),
    PlainSerializer(lambda matchers: [str(each) for each in matchers]),
]
