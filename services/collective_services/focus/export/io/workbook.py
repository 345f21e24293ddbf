"""An Excel workbook, written while its rows are still being read.

The libraries for this keep each sheet in memory or on disk until the end, and format its cells in
Python, which would hold up focus. Text is always an inline string, so no cell is a formula.
"""

import asyncio
import io
import re
import zipfile
from collections.abc import AsyncGenerator, Sequence
from typing import IO, Any
from xml.sax.saxutils import escape

from collective_services.focus.export.io.files import Table
from collective_services.focus.export.io.lines import LineFormat, LinePrinter
from collective_services.focus.export.tables import Columns, length_of, sliced

SHEET_ROWS_MAX = 2**20 - 1  # Excel's limit, less the header
CELL_CHARS_MAX = 32_767
_EPOCH_DAY = 25_569  # 1 January 1970
_WIDTHS = {"time": 22, "text": 22}
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")

_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATION = f"{_SCHEMAS}/officeDocument/2006/relationships"
_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
# Style 1 is a time, 2 is text that stays text when it is edited, and 3 is a header.
_STYLES = f"""<styleSheet {_MAIN}>
<numFmts count="1"><numFmt numFmtId="164" formatCode="yyyy\\-mm\\-dd\\ hh:mm:ss"/></numFmts>
<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font>
<font><b/><sz val="11"/><name val="Calibri"/></font></fonts>
<fills count="2"><fill><patternFill patternType="none"/></fill>
<fill><patternFill patternType="gray125"/></fill></fills>
<borders count="1"><border/></borders><cellStyleXfs count="1"><xf/></cellStyleXfs>
<cellXfs count="4"><xf/><xf numFmtId="164" applyNumberFormat="1"/><xf quotePrefix="1"/>
<xf fontId="1" applyFont="1"/></cellXfs>
<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>"""
_FROZEN_HEADER = (
    '<sheetViews><sheetView workbookViewId="0"><pane ySplit="1" topLeftCell="A2" '
    'activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
)
_SHEET_END = b"</sheetData></worksheet>"


async def workbook_file(
    tables: Sequence[Table], timezone: str, notes: Sequence[str]
) -> AsyncGenerator[bytes, None]:
    """A sheet for each table. One that is full goes on in the next: `readings 2`."""
    book = _Workbook()
    if notes:
        book.add_sheet("notes", {"This export may not be whole": 120})
        book.write("".join(f"<row>{_text_cell(note)}</row>" for note in notes).encode())
    for table in tables:
        header = {
            f"{name} ({timezone})" if kind == "time" else name: _WIDTHS.get(kind, 14)
            for name, kind in table.columns.items()
        }
        printer = LinePrinter(_row_format(table.columns), timezone)
        book.add_sheet(table.name, header)
        sheets, free_rows = 1, SHEET_ROWS_MAX
        async for batch in table.batches:
            while length := length_of(batch):
                if not free_rows:
                    sheets, free_rows = sheets + 1, SHEET_ROWS_MAX
                    book.add_sheet(f"{table.name} {sheets}", header)
                count = min(length, free_rows)
                await asyncio.to_thread(
                    book.write, await printer.lines(sliced(batch, slice(count)))
                )
                batch, free_rows = sliced(batch, slice(count, None)), free_rows - count
                yield book.take()
    book.finish()
    yield book.take()


def _row_format(columns: Columns) -> LineFormat:
    def cell(name: str, kind: str) -> str:
        local = f"""epoch(to_timestamp("{name}")::TIMESTAMP)"""
        number, text = f"""'<c><v>' || "{name}" || '</v></c>'""", f"nullif(\"{name}\", '')"
        filled = {
            "time": f"""'<c s="1"><v>' || ({local} / 86400 + {_EPOCH_DAY}) || '</v></c>'""",
            "flag": f"""'<c t="b"><v>' || "{name}"::INTEGER || '</v></c>'""",
            "text": text,
            "mixed": f"""nullif("{name}_text", ''), {number}""",
        }
        return f"coalesce({filled.get(kind, number)}, '<c/>')"

    cells = ", ".join(cell(*column) for column in columns.items())
    return LineFormat(f"concat('<row>', {cells}, '</row>')", _text_cell, ", QUOTE '', ESCAPE ''")


def _text_cell(text: str, style: int = 2) -> str:
    text = _NOT_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text[:CELL_CHARS_MAX])
    return f'<c t="inlineStr" s="{style}"><is><t xml:space="preserve">{escape(text)}</t></is></c>'


class _Outflow(io.RawIOBase):
    """Cannot seek, so `zipfile` never goes back to what has been sent."""

    def __init__(self) -> None:
        self.pieces: list[bytes] = []

    def write(self, data: Any) -> int:
        self.pieces.append(bytes(data))
        return len(data)


class _Workbook:
    def __init__(self) -> None:
        self._outflow = _Outflow()
        self._archive = zipfile.ZipFile(self._outflow, "w", zipfile.ZIP_DEFLATED, compresslevel=2)
        self._names: list[str] = []
        self._sheet: IO[bytes] | None = None

    def take(self) -> bytes:
        pieces, self._outflow.pieces = self._outflow.pieces, []
        return b"".join(pieces)

    def write(self, rows: bytes) -> None:
        assert self._sheet
        self._sheet.write(rows)

    def add_sheet(self, name: str, widths: dict[str, int]) -> None:
        self._end_sheet()
        self._names.append(name)
        self._sheet = self._archive.open(f"xl/worksheets/sheet{len(self._names)}.xml", "w")
        columns = "".join(
            f'<col min="{n}" max="{n}" width="{width}" customWidth="1"/>'
            for n, width in enumerate(widths.values(), 1)
        )
        header = "".join(_text_cell(title, style=3) for title in widths)
        opening = f"<worksheet {_MAIN}>{_FROZEN_HEADER}<cols>{columns}</cols><sheetData>"
        self.write(f"{opening}<row>{header}</row>".encode())

    def finish(self) -> None:
        self._end_sheet()
        parts = {f"worksheets/sheet{n + 1}.xml": "worksheet" for n in range(len(self._names))}
        parts["styles.xml"] = "styles"
        sheets = "".join(
            f'<sheet name="{name}" sheetId="{n}" r:id="rId{n}"/>'
            for n, name in enumerate(self._names, 1)
        )
        overrides = "".join(
            f'<Override PartName="/xl/{path}" ContentType="{_TYPE}.{kind}+xml"/>'
            for path, kind in (parts | {"workbook.xml": "sheet.main"}).items()
        )
        files = {
            "xl/styles.xml": _STYLES,
            "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_RELATION}"><bookViews>'
            f"<workbookView/></bookViews><sheets>{sheets}</sheets></workbook>",
            "xl/_rels/workbook.xml.rels": _relationships(parts),
            "_rels/.rels": _relationships({"xl/workbook.xml": "officeDocument"}),
            "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
            '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.'
            'relationships+xml"/><Default Extension="xml" ContentType="application/xml"/>'
            f"{overrides}</Types>",
        }
        for path, text in files.items():
            self._archive.writestr(path, text)
        self._archive.close()

    def _end_sheet(self) -> None:
        if self._sheet:
            self._sheet.write(_SHEET_END)
            self._sheet.close()


def _relationships(kinds: dict[str, str]) -> str:
    listed = "".join(
        f'<Relationship Id="rId{n}" Type="{_RELATION}/{kind}" Target="{path}"/>'
        for n, (path, kind) in enumerate(kinds.items(), 1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{listed}</Relationships>'
