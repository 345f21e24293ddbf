"""A sheet of a workbook, written out as CSV so that both are read by the same rules."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from collective_services.tools.replay.files.tables import DATE, SAMPLE_ROWS
from collective_services.tools.replay.recording import RecordingError


def sheet_as_csv(path: Path, name: str | None, scratch: Path) -> Path:
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            sheet = _sheet(workbook, _sheet_name(workbook, name))
    except CalamineError as error:
        raise RecordingError(
            f"the workbook cannot be opened: {error} (if it is really text, add --format csv)"
        ) from error
    if not sheet.height:
        raise RecordingError("the sheet is empty")
    with (copy := scratch / "sheet").open("w", encoding="utf-8", newline="") as target:
        csv.writer(target).writerows(map(_text, row) for row in _rows(sheet))
    return copy


def _rows(sheet: CalamineSheet) -> Iterator[list[Any]]:
    """A cell that is merged down over several rows, as a name or a date may be, is in each."""
    left = (sheet.start or (0, 0))[1]
    merged = defaultdict(list)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for index in range(top + 1, min(bottom, sheet.total_height) + 1):
            merged[index].append(column - left)
    above: list[Any] = []
    for index, row in enumerate(sheet.iter_rows()):
        for column in merged.get(index, ()):
            if 0 <= column < len(above):
                row[column] = above[column]
        yield (above := row)


def _sheet(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # in OpenDocument
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _sheet_name(workbook: CalamineWorkbook, wanted: str | None) -> str:
    """Unless one is named, the only sheet with readings. A cover or a summary has few dates."""
    if wanted in workbook.sheet_names:
        return str(wanted)
    names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if wanted:
        raise RecordingError(f"--sheet {wanted!r} is not in the workbook, which has {names}")
    if len(names) > 1:
        sheets = ((name, _sheet(workbook, name)) for name in names)
        dates = {name: _count_dates(sheet) for name, sheet in sheets if sheet.height}
        names = [name for name, count in dates.items() if count > 2] or list(dates) or names[:1]
    if len(names) != 1:
        raise RecordingError(f"the sheets {names} may each hold readings: choose with --sheet")
    return names[0]


def _count_dates(sheet: CalamineSheet) -> int:
    cells = (cell for row in islice(sheet.iter_rows(), SAMPLE_ROWS) for cell in row)
    return sum(isinstance(cell, date) or bool(DATE.match(str(cell))) for cell in cells)


def _text(cell: object) -> object:
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)  # A workbook has only floats, but a sensor's number is 7, not 7.0.
    return cell.total_seconds() if isinstance(cell, timedelta) and cell.days else cell
