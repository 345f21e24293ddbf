"""What a reading's machine was doing: off, settling, or running in one of its modes.

This runs only where a room has `off_when` or `mode_from`.
"""

import numpy as np

from collective_ai.runtime.arrays import Floats, Mask, Records, Rows
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.status import (
    FRESH,
    HINDCAST,
    LATE_INVALID,
    LATE_WHILE_OFF,
    STANDS_STILL,
    RowStatus,
)
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.state.baselines import MODES_MAX, give_records
from collective_ai.runtime.state.series_rules import SeriesRules, means_off
from collective_ai.runtime.state.table import SeriesTable

#: Many machines say nothing while they are off, so a pause of this many steps is a start.
PAUSE_STEPS_MIN = 4

MACHINE = np.dtype(
    [
        ("value", "f8"),  # the latest valid one, for the series that depend on this one
        ("changed_ts", "f8"),
        ("ts", "f8"),
        ("started_ts", "f8"),
        ("past_value", "f8"),  # what it was before its latest change, or in a late reading
        ("past_from_ts", "f8"),
        ("past_until_ts", "f8"),
        ("mode", "u1"),  # of the latest judged reading
        ("has_value", "?"),
        ("was_off", "?"),
    ],
    align=True,
)
#: The modes for which a series has a baseline. A place is free while its `used` is 0.
MODES = np.dtype([("codes", "f8", MODES_MAX), ("used", "i8", MODES_MAX), ("uses", "i8")])


def apply_machine_state(
    table: SeriesTable,
    rules: SeriesRules,
    run: Frame,
    rows: Rows,
    local_ts: Floats,
    forecasts: Records,
) -> None:
    """Replace statuses with OFF or SETTLING, and choose the baseline for the rest."""
    modes, known = table.sparse["modes"], rows[rows >= 0]
    give_records(modes, known[rules.records["has_modes"][rules.links["rule"][known]]])
    _apply_machine_state(
        table.columns["machine"],
        (modes.records, modes.slots),
        (rules.records, rules.links),
        rows,
        (run.ts, run.value, run.arrival, rules.off_by_calendar(rows, local_ts)),
        forecasts,
    )


@borrowing_kernel
def _apply_machine_state(
    machines: Records,
    mode_column: tuple[Records, Rows],
    rule_table: tuple[Records, Records],
    rows: Rows,
    readings: tuple[Floats, Floats, Floats, Mask],
    forecasts: Records,
) -> None:
    (modes, slots), (rules, links), (times, values, arrivals, off_by_calendar) = (
        mode_column,
        rule_table,
        readings,
    )
    for at in range(len(rows)):
        forecast, row, ts = forecasts[at], rows[at], times[at]
        status = forecast.status
        if row < 0 or status == RowStatus.REPEATED:
            continue
        machine, link = machines[row], links[row]
        rule = rules[link.rule]
        if status == RowStatus.LATE:
            if not forecast["flags"] & LATE_INVALID:
                _note_past(machine, values[at], ts, max(machine.ts, machine.changed_ts))
            _place_late(machines, row, link, rule, ts, off_by_calendar[at], forecast)
            continue
        if rule.can_be_off:
            _detect_start(machine, ts, forecast.cadence)
        if status != RowStatus.INVALID and not (machine.has_value and machine.value == values[at]):
            if machine.has_value:
                _note_past(machine, machine.value, machine.changed_ts, ts)
            machine.changed_ts = ts if machine.has_value else -np.inf
            machine.value, machine.has_value = values[at], True
        if rule.has_modes and forecast["flags"] & FRESH:
            modes[slots[row]].used[:] = 0

        switch, selector = machines[max(link.off_from - 1, 0)], machines[max(link.mode_from - 1, 0)]
        switched_off = link.off_from > 0 and switch.has_value and means_off(rule, switch.value)
        in_mode = link.mode_from > 0 and selector.has_value
        machine.was_off = switched_off or off_by_calendar[at]
        if machine.was_off:
            forecast.status = RowStatus.OFF
        elif link.mode_from - 1 == row and status != RowStatus.INVALID:
            forecast.status = RowStatus.UNJUDGED
        elif status == RowStatus.JUDGED:
            if forecast["flags"] & STANDS_STILL and ts > arrivals[at]:
                ts = arrivals[at]  # Event time may wait for hours, so settling goes by arrival.
                machine.started_ts = min(machine.started_ts, ts)
                if in_mode:
                    selector.changed_ts = min(selector.changed_ts, ts)
            unsettled_ts = max(machine.started_ts, selector.changed_ts if in_mode else -np.inf)
            if (rule.can_be_off or in_mode) and ts < unsettled_ts + rule.settling_seconds:
                forecast.status = RowStatus.SETTLING
            elif in_mode:
                _choose_baseline(modes[slots[row]], selector.value, forecast)
                machine.mode = forecast.mode


@borrowing_kernel
def _note_past(machine: Record, value: float, from_ts: float, until_ts: float) -> None:
    machine.past_value, machine.past_from_ts, machine.past_until_ts = value, from_ts, until_ts


@borrowing_kernel
def _value_at(machine: Record, ts: float) -> float:
    is_past = machine.past_from_ts <= ts < machine.past_until_ts
    return float(machine.past_value if is_past else machine.value)


@borrowing_kernel
def _place_late(
    machines: Records, row: int, link: Record, rule: Record, ts: float, is_off: bool, out: Record
) -> None:
    """A late reading is compared with a baseline only if its machine has run alike ever since."""
    machine, running_since = machines[row], -np.inf
    if link.off_from > 0 and machines[link.off_from - 1].has_value:
        is_off |= means_off(rule, _value_at(machines[link.off_from - 1], ts))
    if rule.can_be_off:
        running_since = np.inf if machine.was_off else machine.started_ts
    if link.mode_from > 0:
        selector = machines[link.mode_from - 1]
        is_same = link.mode_from - 1 != row and _value_at(selector, ts) == selector.value
        running_since = max(running_since, selector.changed_ts if is_same else np.inf)
    if is_off:
        out.observed = np.nan
        out["flags"] |= LATE_WHILE_OFF
    if is_off or ts < running_since + rule.settling_seconds:
        out["flags"] &= ~HINDCAST
    else:
        out.mode = machine.mode


@borrowing_kernel
def _detect_start(machine: Record, ts: float, cadence_seconds: float) -> None:
    has_paused = machine.has_value and 0 < PAUSE_STEPS_MIN * cadence_seconds < ts - machine.ts
    if machine.was_off or has_paused:
        machine.started_ts = ts
    machine.ts = ts


@borrowing_kernel
def _choose_baseline(modes: Record, code: float, forecast: Record) -> None:
    place = oldest = 0
    while place < MODES_MAX and not (modes.used[place] and modes.codes[place] == code):
        if modes.used[place] < modes.used[oldest]:
            oldest = place
        place += 1
    if place == MODES_MAX:
        place, modes.codes[oldest] = oldest, code
        forecast["flags"] |= FRESH
    modes.uses += 1
    modes.used[place], forecast.mode = modes.uses, place + 1
