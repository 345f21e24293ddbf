"""Collects the rows that the samples of one message give."""

from collective_ai.runtime.frames.frame import FrameBuilder, RowKind
from collective_ai.runtime.names import series_name
from collective_ai.runtime.protocol.commands import Explain, ReportOutlier


class Output:
    def __init__(self) -> None:
        self.rows = FrameBuilder()
        self.arrival = 0.0
        self.label_text = ""  # of the readings that are added from now on
        self._position = 0
        self._explained: set[tuple[str, float | None]] = set()

    def begin(self, arrival: float, position: int) -> None:
        """The next rows belong to the message that arrived then, and come after `position`."""
        self.arrival, self._position = arrival, position
        self._explained.clear()

    def reading(
        self, name: str, ts: float, value: float, unit: str = "", kind: RowKind = RowKind.GAUGE
    ) -> None:
        self._add(name, ts, float(value), kind, unit)

    def retire(self, name: str, ts: float) -> None:
        self._add(name, ts, 0.0, RowKind.STALE)

    def command(self, name: str, ts: float, command: Explain | ReportOutlier) -> None:
        self._add(name, ts, command, RowKind.COMMAND)

    def explain_series(self, name: str, ts: float) -> None:
        self._explain(name, ts, None)

    def explain_room(self, room: str, ts: float, until: float) -> None:
        if room:  # The empty room would stand for every series.
            self._explain(series_name(room), ts, until)

    def _explain(self, name: str, ts: float, until: float | None) -> None:
        if (name, until) not in self._explained:
            self._explained.add((name, until))
            self.command(name, ts, {"command": "explain", "until": until})

    def _add(self, name: str, ts: float, value: object, kind: RowKind, unit: str = "") -> None:
        self._position += 1
        labels = self.label_text if kind < RowKind.STALE else ""
        self.rows.add(name, ts, value, kind, self.arrival, self._position, unit, labels)
