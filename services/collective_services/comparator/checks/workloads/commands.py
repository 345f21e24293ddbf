"""What the sensor knows of workloads, and tells by commands.

It compares a workload's instances, which lie in different partitions. And it knows which series
its golden signals speak for.
"""

import math
from functools import partial

import numpy as np

from collective_ai.runtime.arrays import Ints, Rows
from collective_ai.runtime.protocol.commands import Explain, ReportOutlier
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator.checks.base import Update
from collective_services.comparator.report import Condition, GapDetails, SeriesReport


def explain(table: SeriesTable, rows: Ints | Rows, command: Explain) -> None:
    until = table.columns["conditions"]["explained_until"]
    rows = rows[rows >= 0]
    table.columns["conditions"]["in_workload"][rows] = True
    until[rows] = np.maximum(
        until[rows], math.inf if command["until"] is None else command["until"]
    )


def outlier_updates(rows: Ints, command: ReportOutlier) -> list[Update]:
    return [(row, partial(_report, command)) for row in rows.tolist()]


def _report(command: ReportOutlier, report: SeriesReport) -> None:
    if command["delta"] <= 0:
        report.end(Condition.HARMFUL)
        return
    report.actual, delta = command["actual"], min(command["delta"], 1.0)
    evidence = GapDetails(command["kind"], delta, 1.0, command["actual"], command["expected"])
    report.ongoing(Condition.HARMFUL, evidence)
