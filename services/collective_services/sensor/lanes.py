"""Which lane gets which rows of an HTTP request."""

from collections.abc import Iterator
from string import Formatter

import numpy as np

from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.labels import label_name
from collective_ai.runtime.lanes import Lanes
from collective_ai.runtime.names import to_token
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.sources import NamingSettings
from collective_services.sensor.confine import rooms_of
from collective_services.sensor.naming.cache import cached_names
from collective_services.sensor.naming.labels import OF_ONE_POD, POD_LABELS

_EVERY_LANE = -1
# Every label that a default template can put in a room's first segment.
_DEFAULT_FIRST = "{job}{service.namespace}{service.name}"


class LaneSplitter:
    """By first room segment, as for subjects. Metadata, which has no room, goes to every lane.

    Golden signals and siblings need all of a workload's instances in one lane. So nothing is split
    if the settings let a room's first segment tell instances apart.
    """

    def __init__(self, settings: Settings) -> None:
        self._lanes, namings = Lanes(settings), (settings.sensor.prometheus, settings.sensor.otlp)
        self.is_on = self._lanes.count > 1 and not any(map(_may_begin_with_instance, namings))
        self._lane_of = cached_names(self._find_lane)

    def split(self, frame: Frame) -> Iterator[tuple[str, Frame]]:
        """Each part, and the subject on which to store it."""
        owners = np.fromiter(map(self._lane_of, frame.names), np.int64)[frame.series]
        for lane, subject in enumerate(self._lanes.packed):
            yield subject, frame.select((owners == lane) | (owners == _EVERY_LANE))

    def _find_lane(self, name: str) -> int:
        if not (rooms := rooms_of(name)):
            return _EVERY_LANE
        return self._lanes.of_segment(to_token(rooms[-1].partition("/")[0]))


def _may_begin_with_instance(naming: NamingSettings) -> bool:
    """A dropped label leaves the first place to the label after it."""
    first = (naming.room or _DEFAULT_FIRST).lstrip("/").partition("/")[0]
    placed = {label_name(key) for _, key, _, _ in Formatter().parse(first) if key}
    return not placed.isdisjoint(map(label_name, (*OF_ONE_POD, *POD_LABELS, *naming.drop_labels)))
