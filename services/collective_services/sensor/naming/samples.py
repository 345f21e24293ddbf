"""What is to be made of a series' samples. As JSON, it is the name of their rows in a frame.

The input stream holds these names, so a field keeps its meaning, and a new one needs a default.
"""

from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Annotated, Any, Literal, TypeAlias

import orjson
from annotated_types import Le
from pydantic import FiniteFloat, TypeAdapter, ValidationError

from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.labels import moved_under
from collective_ai.runtime.names import split_name
from collective_services.sensor.limits import SAMPLE_NAME_BYTES_MAX
from collective_services.sensor.naming.rooms import checked_name
from collective_services.sensor.refusals import Refusal

#: The upper bound of a histogram's last bucket. JSON has no infinity.
UNBOUNDED = 1e300

Role: TypeAlias = Literal[
    "feed",  # it only counts towards golden signals
    "sum",  # of a histogram, or a series that is only named like one
    "count",
    "folded",  # one pod's part of a series that is named after its workload
    "down",  # a failed scrape
    "counter_type",  # no sample: metadata says that the metric `origin` is a counter
]


@dataclass(frozen=True, slots=True)
class Feed:
    """A sample's place in the golden signals."""

    workload: str  # a room
    metric: str = ""  # the segment below it
    instance: str = ""  # tells apart the workload's targets
    instance_label: str = ""  # such as `pod=api-0`, as a segment
    instance_room: str = ""  # above all the target's own series
    # A classic bucket counts all below its bound, and any other only what is above the one before.
    counts: Literal["requests", "cumulative", "bucket"] = "requests"
    bound: FiniteFloat = 0.0
    code: str = ""  # the status of these requests, if their metric gives one
    is_delta: bool = False  # each sample is an increase, and not a running total
    explains: str = ""  # the series whose pages the signals take over
    label_text: str = ""  # of the signals; buckets leave it to their count


@dataclass(frozen=True, slots=True)
class Sample:
    role: Role
    origin: str  # stands for the sender's own labels; a sum, its count and its buckets share it
    name: str = ""  # of the series as which the sample itself may become a reading
    row_kind: Annotated[RowKind, Le(RowKind.COUNTER)] = RowKind.NUMBER
    mean_name: str = ""
    count_name: str = ""  # of the rate of a folded histogram's count
    is_folded: bool = False
    unit: str = ""
    label_text: str = ""  # of the series that it names
    feed: Feed | None = None

    def encoded(self) -> str:
        """Raises `Refusal` if a series that would come of it has no usable name."""
        self._check_names()
        encoded = _SAMPLE.dump_json(self, exclude_defaults=True)
        if len(encoded) > SAMPLE_NAME_BYTES_MAX:
            raise Refusal("bad_name", "the series' labels are too long")
        return encoded.decode()

    def under(self, prefix: str) -> "Sample":
        """With `prefix` in front of every room."""
        if not prefix:
            return self
        names: dict[str, Any] = {key: n and prefix + n for key, n in self._series_names().items()}
        feed = self.feed and replace(
            self.feed,
            workload=prefix + self.feed.workload,
            instance_room=prefix + self.feed.instance_room,
            explains=self.feed.explains and prefix + self.feed.explains,
            label_text=moved_under(self.feed.label_text, prefix),
        )
        return replace(self, feed=feed, label_text=moved_under(self.label_text, prefix), **names)

    def rooms(self) -> tuple[str, ...]:
        """Those in which it can make or change a series."""
        named = (split_name(name)[0] for name in self._series_names().values() if name)
        return (*named, self.feed.workload) if self.feed else tuple(named)

    def _series_names(self) -> dict[str, str]:
        return {"name": self.name, "mean_name": self.mean_name, "count_name": self.count_name}

    def _check_names(self) -> None:
        explained = self.feed.explains if self.feed else ""
        for name in filter(None, (*self._series_names().values(), explained)):
            checked_name(*split_name(name))
        if (feed := self.feed) and feed.metric:
            for last in (feed.instance_label, f"code={feed.code}"):
                checked_name(f"{feed.workload}/{feed.metric}/{last}", "client_error_ratio")


_SAMPLE = TypeAdapter(Sample)


def decode_sample(name: str) -> Sample | None:
    """None for a name that `encoded` cannot have given."""
    try:
        sample = _SAMPLE.validate_json(name)
        sample._check_names()
    except (ValidationError, Refusal):
        return None
    return sample


def origin_of(*parts: object) -> str:
    """The same in every process, unlike `hash`."""
    return blake2b(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS), digest_size=8).hexdigest()
