"""What is wrong without any history: an instance unlike its siblings, and a new status code.

Each is a series only while it is off. Its readings come with a command that tells the comparator
what was expected.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median_low
from typing import Literal, TypeAlias

from collective_ai.runtime.margins import FAILING_SHARE, LATENCY_RISE, RETURN_SHARE, delta_at
from collective_ai.runtime.names import series_name
from collective_ai.runtime.protocol.commands import ReportOutlier
from collective_ai.runtime.settings.metric_defaults import Signal
from collective_services.sensor.naming.status_codes import is_client_error, is_error
from collective_services.sensor.signals.output import Output
from collective_services.sensor.signals.tally import Tally

#: An instance is judged each time that it has served this many requests, or failed this many.
BLOCK_REQUESTS, BLOCK_ERRORS = 100, 10
#: Instances are alike while their medians are well within the margin.
ALIKE_FACTOR = 1 + RETURN_SHARE * LATENCY_RISE
#: An instance's error ratio must pass this many times its siblings', and by this much more. That is
#: twice a workload's margin, since a block is small. Fewer errors than this are chance.
ERRORS_FACTOR, ERRORS_MARGIN, ERRORS_MIN = 3.0, 2 * FAILING_SHARE, 5
#: A code is new if it first comes after this many rounds, by when the usual ones have all come.
#: It stays so for this many more, by when the workload's own level has taken it in.
NEW_CODE_AFTER_ROUNDS, NEW_CODE_ROUNDS = 8, 64
CODES_MAX = 64
_OVER: ReportOutlier = {
    "command": "report_outlier",
    "kind": "sibling",
    "delta": 0.0,
    "actual": 0.0,
    "expected": 0.0,
}

_Values: TypeAlias = tuple[float, float, float]  # actual, usual, and the margin between them


@dataclass(slots=True)
class Standing:
    """One instance's requests since it was last judged, and what it then had."""

    block: Tally = field(default_factory=Tally)
    latest: dict[Signal, float] = field(default_factory=dict)
    has_siblings: bool = False


@dataclass(slots=True)
class Outliers:
    standings: dict[str, Standing] = field(default_factory=dict)  # by instance label
    off: list[str] = field(default_factory=list)  # series' names
    first_rounds: dict[str, int] = field(default_factory=dict)  # by status code
    rounds: int = 0

    def compare_siblings(
        self, room: str, ts: float, tallies: dict[str, Tally], unit: str, out: Output
    ) -> None:
        """`tallies` are one round's, by instance label."""
        before = {
            label: each.latest.get("error_ratio", 0.0) for label, each in self.standings.items()
        }
        blocks = {label: block for label in tallies if (block := self._add(label, tallies[label]))}
        for signal, shown_unit, found in (
            ("latency_p50", unit, self._latencies(blocks)),
            ("error_ratio", "", self._error_ratios(blocks, before)),
        ):
            for label, values in found:
                name = series_name(f"{room}/{label}", signal)
                self._judge(name, ts, "sibling", values, shown_unit, out)

    def watch_new_codes(self, room: str, ts: float, recent: Tally, out: Output) -> None:
        self.rounds += 1
        for code, count in recent.codes.items():
            if count and len(self.first_rounds) < CODES_MAX:
                self.first_rounds.setdefault(code, self.rounds)
        for code, first in self.first_rounds.items():
            if first <= NEW_CODE_AFTER_ROUNDS or not (is_error(code) or is_client_error(code)):
                continue
            name = series_name(f"{room}/code={code}", "error_ratio")
            if self.rounds - first < NEW_CODE_ROUNDS or name in self.off:
                share = recent.codes.get(code, 0.0) / recent.requests
                margin = max(FAILING_SHARE, (ERRORS_MIN - 1) / recent.requests)
                self._judge(name, ts, "deviation", (share, 0.0, margin), "", out)

    def forget(self, room: str, label: str, ts: float, out: Output) -> None:
        """An instance is gone. The last one left has no siblings to be unlike."""
        self.standings.pop(label, None)
        for each in [label, *(self.standings if len(self.standings) == 1 else ())]:
            for signal in ("latency_p50", "error_ratio"):
                self._end(series_name(f"{room}/{each}", signal), ts, out)

    def _latencies(self, blocks: dict[str, Tally]) -> Iterator[tuple[str, _Values]]:
        """One job may list unrelated services. Siblings are like most others, or once were."""
        values = self._latest("latency_p50")
        usual = median_low(values or [0.0])  # Of two, the better is taken for the usual one.
        alike = sum(usual / ALIKE_FACTOR <= each <= usual * ALIKE_FACTOR for each in values)
        for label in blocks if len(values) > 1 else ():
            standing = self.standings[label]
            standing.has_siblings |= 2 * alike > len(values)
            if standing.has_siblings:
                actual = standing.latest.get("latency_p50", usual)
                yield label, (actual, usual, LATENCY_RISE * usual)

    def _error_ratios(
        self, blocks: dict[str, Tally], before: dict[str, float]
    ) -> Iterator[tuple[str, _Values]]:
        """It takes two blocks in a row: errors that all share reach one instance's block first."""
        values = self._latest("error_ratio")
        usual = median_low(values or [0.0])
        margin = (ERRORS_FACTOR - 1) * usual + ERRORS_MARGIN
        for label, block in blocks.items() if len(values) > 1 else ():
            actual = self.standings[label].latest.get("error_ratio", usual)
            needed = max(margin, (ERRORS_MIN - 1) / block.requests)
            is_first = before.get(label, 0.0) - usual <= RETURN_SHARE * needed < actual - usual
            if not is_first:
                yield label, (actual, usual, needed)

    def _latest(self, signal: Signal) -> list[float]:
        return [each.latest[signal] for each in self.standings.values() if signal in each.latest]

    def _add(self, label: str, tally: Tally) -> Tally | None:
        """Returns the instance's block, if this completes it."""
        standing = self.standings.get(label) or self.standings.setdefault(label, Standing())
        block = standing.block
        block.add(tally)
        errors = block.errors
        if block.requests < BLOCK_REQUESTS and errors < BLOCK_ERRORS:
            return None
        if block.codes:
            standing.latest["error_ratio"] = errors / block.requests
        if block.timed >= BLOCK_REQUESTS / 2:
            standing.latest["latency_p50"] = block.quantile(0.5)
        standing.block = Tally()
        return block

    def _judge(
        self,
        name: str,
        ts: float,
        kind: Literal["sibling", "deviation"],
        values: _Values,
        unit: str,
        out: Output,
    ) -> None:
        actual, usual, margin = values
        is_off = actual - usual > margin * (RETURN_SHARE if name in self.off else 1) > 0
        if is_off or name in self.off:
            out.reading(name, ts, actual, unit)
        if not is_off:
            self._end(name, ts, out)
            return
        if name not in self.off:
            self.off.append(name)
        if actual - usual > margin:
            delta = delta_at((actual - usual) / margin)
            out.command(
                name,
                ts,
                _OVER | {"kind": kind, "delta": delta, "actual": actual, "expected": usual},
            )

    def _end(self, name: str, ts: float, out: Output) -> None:
        if name in self.off:
            self.off.remove(name)
            out.command(name, ts, _OVER)
            out.retire(name, ts)
