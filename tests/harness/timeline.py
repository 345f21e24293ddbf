"""Tests that read "these readings, then this gap", on the real cores and with no server.

timeline = Timeline()
timeline.readings([20.0] * 500 + [35.0])
assert timeline.kinds == ["deviation"]
"""

import json
from datetime import UTC, datetime

import numpy as np

from collective_ai.core.statement import statement_of
from collective_ai.runtime.frames.frame import LAST_READING_KIND, Frame, FrameBuilder, RowKind
from collective_ai.runtime.names import series_name
from collective_ai.runtime.settings import Settings
from collective_services.comparator.core import Comparator
from collective_services.focus.core import Focus
from collective_services.predictor.core import Predictor
from collective_services.tools.replay.loop import Loop

START = datetime(2026, 1, 5, tzinfo=UTC).timestamp()  # a Monday
SERIES = "plant/pump/temperature"
TICKS_PER_WAIT = 20


def name_of(series):
    """The last segment of `plant/pump/temperature` is the event type."""
    room, _, event_type = series.rpartition("/")
    return series_name(room, event_type)


class Timeline:
    """Keywords are sections of the settings, such as `rooms={"plant": {"direction": "up"}}`."""

    def __init__(self, start=START, **settings):
        self.now = float(start)
        self.loop = Loop(Settings(**settings))
        self.events, self.publications, self._frames = [], [], []

    def readings(self, values, every=10, series=SERIES, row_kind=RowKind.NUMBER):
        """Readings from now on: of one series, or of a dict of them side by side.

        None stands for no reading. The clock ends one step after the last.
        """
        columns = values if isinstance(values, dict) else {series: values}
        steps = max(map(len, columns.values()))
        times = self.now + every * np.arange(steps, dtype=float)
        self.now += every * steps
        if all(_is_numbers(column) and len(column) == steps for column in columns.values()):
            grid = np.column_stack(list(columns.values()))
            indexes, ts = np.tile(range(len(columns)), steps), times.repeat(len(columns))
            self.feed(Frame.of(map(name_of, columns), indexes, ts, grid.ravel(), row_kind=row_kind))
            return
        builder = FrameBuilder()
        for step, ts in enumerate(times):
            for path, column in columns.items():
                if step < len(column) and column[step] is not None:
                    builder.add(name_of(path), ts, *_typed(column[step], row_kind))
        self.feed(builder.build())

    def reading(self, value, series=SERIES, ts=None, row_kind=RowKind.NUMBER):
        """One reading that arrives now, whatever its time. The clock stays."""
        self._row(name_of(series), *_typed(value, row_kind), ts)

    def predict(self, value=None, series=SERIES, confidence=0.9, ts=None, **more):
        statement = statement_of({"predicted_value": value, "confidence": confidence, **more})
        self._row(name_of(series), statement, RowKind.PREDICTION, ts)

    def command(self, command, series=SERIES, room=None):
        """To one series or, given `room`, to its subtree."""
        self._row(name_of(series) if room is None else series_name(room), command, RowKind.COMMAND)

    def stale(self, series=SERIES):
        self._row(name_of(series), 0.0, RowKind.STALE)

    def feed(self, frame):
        for step in self.loop.feed(frame):
            self._record(step)

    def wait(self, seconds=0, outage=False):
        """Let time pass with no readings. An outage has no ticks until its end."""
        ticks = 1 if outage or not seconds else TICKS_PER_WAIT
        for now in np.linspace(self.now, self.now + seconds, ticks + 1)[1:].tolist():
            self._record(self.loop.tick(now, after_outage=outage))
        self.now += seconds

    def tell_focus(self, event):
        """Give focus an entry, such as an operator's action, and deliver the commands it causes."""
        focus = self.loop.focus
        self.publications += focus.step([event])
        while notifications := focus.outbox.waiting("comparator", 1000):
            for _, body in notifications:
                name = series_name(body["room"], body["event_type"])
                self._row(name, body["command"], RowKind.COMMAND)
            focus.step(
                [{"type": "delivered", "notification_ids": [each[0] for each in notifications]}]
            )

    def restart(self):
        """Replace each core by a new one, built from its saved state."""
        loop = self.loop
        loop.predictor = Predictor(loop.settings, loop.predictor.save())
        loop.comparator = Comparator(loop.settings, loop.comparator.save())
        loop.focus = Focus(loop.settings, loop.focus.save())
        if loop.learner:
            loop.learner.restart()

    @property
    def gaps(self):
        return self._published("GAPS")

    @property
    def kinds(self):
        return [gap["kind"] for gap in self.gaps]

    @property
    def changes(self):
        """Every message about an incident."""
        return self._published("INCIDENTS")

    @property
    def incidents(self):
        """The latest version of each, in the order in which they opened."""
        latest = {each["incident_id"]: each for each in self.changes if not each.get("moved_to")}
        return list(latest.values())

    @property
    def pages(self):
        return [incident for incident in self.incidents if incident["paged"]]

    @property
    def outcomes(self):
        return self._published("OUTCOMES")

    @property
    def models(self):
        return self._published("MODELS")

    def forecasts(self, series=SERIES):
        """What the predictor said of each reading of a series."""
        frame = Frame.concat(self._frames)
        index = list(frame.names).index(name_of(series))
        return frame.forecasts[(frame.series == index) & (frame.row_kind <= LAST_READING_KIND)]

    def _row(self, name, value, row_kind, ts=None):
        builder = FrameBuilder()
        builder.add(name, self.now if ts is None else ts, value, row_kind, arrival=self.now)
        self.feed(builder.build())

    def _record(self, step):
        self.events += step.events
        self.publications += step.publications
        # Forecasts are kept for tests of a few series, not for those of a whole fleet.
        if len(step.frame.names) <= 100:
            self._frames.append(step.frame)

    def _published(self, stream):
        return [json.loads(each.payload) for each in self.publications if each.stream == stream]


def _is_numbers(column):
    if isinstance(column, np.ndarray):
        return column.dtype.kind in "iuf"
    return all(_typed(value, RowKind.NUMBER)[1] == RowKind.NUMBER for value in column)


def _typed(value, row_kind):
    value = value.item() if isinstance(value, np.generic) else value
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return value, row_kind if is_number else RowKind.STATE
