"""What the sensor knows of workloads, and tells by commands.

It compares a workload's instances, which lie in different partitions. And it knows which series
its golden signals speak for.
"""

import math
from functools import partial

import numpy as np

from collective_ai.runtime.arrays import Ints, Rows
from collective_ai.runtime.protocol.commands import Explain, ReportOutlier, ReportSibling
from collective_ai.runtime.protocol.events import GapKind
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator.checks.base import Update
from collective_services.comparator.conditions import Condition
from collective_services.comparator.gaps import GapDetails
from collective_services.comparator.report import SeriesReport


def explain(table: SeriesTable, rows: Ints | Rows, command: Explain) -> None:
    until = table.columns["conditions"]["explained_until"]
    rows = rows[rows >= 0]
    table.columns["conditions"]["in_workload"][rows] |= not command.get("is_new")
    until[rows] = np.maximum(
        until[rows], math.inf if command["until"] is None else command["until"]
    )


def reported_updates(rows: Ints, command: ReportOutlier | ReportSibling) -> list[Update]:
    if command["command"] == "report_outlier":
        return [(row, partial(_report_outlier, command)) for row in rows.tolist()]
    return [(row, partial(_report_sibling, command)) for row in rows.tolist()]


def _report_outlier(command: ReportOutlier, report: SeriesReport) -> None:
    if command["delta"] <= 0:
        report.end(Condition.HARMFUL)
    else:
        report.actual = command["actual"]
        report.ongoing(Condition.HARMFUL, _details(command["kind"], command))


def _report_sibling(command: ReportSibling, report: SeriesReport) -> None:
    step, report.actual = command["step"], command["actual"]
    if step == "unlike" or (step == "ongoing" and report.has(Condition.UNLIKE)):
        details = _details("sibling", command)
        details = details._replace(is_rate=command["is_rate"], is_explained=not command["may_page"])
        report.ongoing(Condition.UNLIKE, details)
    elif step == "alike":
        report.end(Condition.UNLIKE)
    elif step == "settled":
        report.settle(Condition.UNLIKE)
    elif step == "returned":
        report.returned()


def _details(kind: GapKind, command: ReportOutlier | ReportSibling) -> GapDetails:
    return GapDetails(kind, min(command["delta"], 1.0), 1.0, command["actual"], command["expected"])
