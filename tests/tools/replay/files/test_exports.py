"""The habits of loggers, databases and spreadsheets, by kind."""

import gzip
import io
import json
import re
import tomllib
import zipfile

import numpy as np
import pytest

from collective_ai.runtime.frames.frame import RowKind
from collective_services.tools.replay.files import cells, reader
from collective_services.tools.replay.recording import RecordingError

T0 = 1773325800  # 2026-03-12 14:30 UTC
TIMES = [T0, T0 + 60, T0 + 120]
FLOW = {"flow": list(zip(TIMES, (1.5, 2.5, 4.5), strict=True))}
PUMPS = {"a": FLOW["flow"], "b": [(ts, 7) for ts in TIMES]}


def lines(header, row):
    """`row` is spelled for each of three minutes."""
    rows = (row.format(m=30 + n, n=n + 1, v=v) for n, (_, v) in enumerate(FLOW["flow"]))
    return "\n".join([header, *rows]) + "\n"


ONE_SERIES = {
    "offset after a comma": ('"Date Time, GMT-05:00",flow', "03/12/2026 09:{m}:00 AM,{v}"),
    "offset in brackets": ("Time (UTC+5),flow", "2026-03-12 19:{m},{v}"),
    "zone in brackets": ("Time [Asia/Tokyo],flow", "2026-03-12 23:{m},{v}"),
    "abbreviation": ("Date,Time CET,flow", "2026-03-12,15:{m},{v}"),
    "zone above": ("Time zone: America/New_York\ntime,flow", "2026-03-12 10:{m},{v}"),
    "table above": ("a,b,c,timezone\n1,2,3,Europe/Paris\n\ntime,flow", "2026-03-12 15:{m},{v}"),
    "offset in the cell wins": ("Time (UTC+3),flow", "2026-03-12 14:{m}Z,{v}"),
    "an estimate is no zone": ("time_est,flow", "2026-03-12 14:{m},{v}"),
    "counter first": ("#,time,flow", "{n}0,2026-03-12 14:{m},{v}"),
    "counter by name": ("time,RECORD,flow", "2026-03-12 14:{m},90{n},{v}"),
    "dotted clock": ("Date;Time;flow", "2026-03-12;14.{m}.00;{v}"),
    "dotted clock, unnamed": ("Pvm;Klo;flow", "12.03.2026;14.{m}.00;{v}"),
    "dotted clock beside its date": ("Aika;flow", "12.03.2026 14.{m};{v}"),
    "clock first": ("Time,Date,flow", "14:{m},2026-03-12,{v}"),
    "date at midnight": ("Date,Time,flow", "2026-03-12 00:00:00,14:{m}:00,{v}"),
    "digits": ("date,time,flow", "20260312,14{m}00,{v}"),
    "hour and minute": ("Date,Hour,Minute,flow", "2026-03-12,14,{m},{v}"),
    "a column for each part": ("year,month,day,hour,minute,flow", "2026,3,12,14,{m},{v}"),
    "a column of offsets": ("Date,Time,UTC offset,flow", "12.03.2026,15:{m},+01:00,{v}"),
    "a column of zones": ("datetime,tz_cd,flow", "2026-03-12 10:{m},EDT,{v}"),
    "serial days and a clock": ("Date,Time,flow", "46093,14:{m},{v}"),
    "annotations": ("#kind,a,b,c\n#type,x,int64,y\n,_time,flow", ",2026-03-12T14:{m}:00Z,{v}"),
    "quotes and semicolons": ('"note";"time";"flow"', '"";"2026-03-12 14:{m}";"{v}"'),
    "remark in the header": ('time,"flow, l/s (serial: 12)"', "2026-03-12 14:{m},{v}"),
}


@pytest.mark.parametrize("how", ONE_SERIES)
def test_one_series(read, how):
    options = {"time_format": "month-first"} if "comma" in how else {}
    assert read(lines(*ONE_SERIES[how]), **options).series == FLOW


def test_a_header_outranks_the_room_and_the_option_outranks_both(read):
    content, rooms = lines("time (UTC),flow", "2026-03-12 14:{m},{v}"), {"r": {"timezone": "CET"}}
    assert read(content, rooms=rooms).times[0] == T0
    assert read(content, rooms=rooms, timezone="Asia/Kolkata").times[0] == T0 - 5.5 * 3600
    assert read(content.replace("UTC", "UTC+5:30")).times[0] == T0 - 5.5 * 3600


@pytest.mark.parametrize("header", ["time (CST)", "time_gmt_08_00"])
def test_a_zone_that_is_in_doubt_needs_the_option(read, header):
    content = lines(f"{header},flow", "2026-03-12 22:{m},{v}")
    with pytest.raises(RecordingError, match="--timezone"):
        read(content)
    assert read(content, timezone="Asia/Shanghai").series == FLOW


def test_a_clock_may_be_a_share_of_the_day(read):
    rows = "".join(f"46093,{ts % 86400 / 86400:.9f},{v}\n" for ts, v in FLOW["flow"])
    assert read(f"Date,Time,flow\n{rows}").series == FLOW


def test_an_hour_beside_whole_times_is_a_value(read):
    rows = "".join(f"2026-03-12 0{hour}:00:00,r{n},{hour}\n" for hour in (0, 1) for n in range(30))
    assert read(f"ts,room,hour\n{rows}").series["r7/hour"] == [(T0 - 52200, 0), (T0 - 48600, 1)]


def test_a_zone_that_is_not_known_is_pointed_out(read):
    assert "--timezone" in read(lines("time (Fiji Standard Time),v", "2026-03-12 1:{m},1")).notes


def test_a_meter_that_rises_by_one_is_no_row_counter(read):
    content = "time,parts,flow\n" + "".join(f"{T0 + n},{n},1\n" for n in range(9))
    assert set(read(content).series) == {"parts", "flow"}


def test_a_loggers_remark_is_no_series(read):
    rows = "".join(f"{T0 + n},1.5,,{'trip' * (n == 3)}\n" for n in range(30))
    found = read(f"time,flow,Stopped,alarm\n{rows}{T0 + 99},,Logged,\n")
    assert set(found.series) == {"flow", "alarm"}
    assert "r/Stopped" in found.notes


def test_a_header_may_come_again(read):
    top = "#datatype,dateTime:RFC3339,double,string\n,_time,_value,_field"
    a, b = (lines(top, ",2026-03-12T14:{m}:00Z," + rest) for rest in ("{v},a", "7,b"))
    assert read(f"{a}\n{b}").series == PUMPS


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,level", "2026-03-12 14:{m},9"),
        ("timestamp,a,b,c", "2026-03-12 14:{m},7,8,9"),
        ("level,time", "9,2026-03-12 14:{m}"),
    ],
)
def test_a_section_with_other_columns_is_refused(read, header, row):
    with pytest.raises(RecordingError, match=f"a second table begins at the header '{header}'"):
        read(lines("time,flow", "2026-03-12 14:{m},{v}") + lines(header, row))


def test_times_may_run_across(read):
    clocks, rows = ["14:30", "14:31", "14:32"], "a,1.5,2.5,4.5\nb,7,7,7\n"
    assert read("pump," + ",".join(f"2026-03-12 {c}" for c in clocks) + f"\n{rows}").series == PUMPS
    days = f"Date,{','.join(clocks)}\n2026-03-12,1.5,2.5,4.5\n2026-03-13,,,\n"
    assert read(days).series == {"value": FLOW["flow"]}


@pytest.mark.parametrize("code", [-200, -999.9, 32767])
def test_a_sentinel_is_named_with_a_setting_that_covers_it(read, code):
    content = "time,CO.2,depth\n" + "".join(
        f"{T0 + n},{code if n == 4 else 600 + 90 * n},{-190 - 5 * n}\n" for n in range(9)
    )
    notes = read(content).notes
    assert f"r/CO.2: {code} (1 readings)" in notes
    assert "depth" not in notes
    setting = re.search(r"\[rooms.*\]\ninvalid_values.*", notes)[0]
    assert read(content, **tomllib.loads(setting)).notes == ""


def test_a_very_wide_file_fits_in_memory(read, monkeypatch):
    monkeypatch.setattr(reader, "MEMORY_BYTES", 2**29)
    header = ",".join(["time", *(f"s{n}" for n in range(5000))])
    row = ",".join("" if n == 7 else f"{n}.5" for n in range(5000))
    found = read(f"{header}\n{T0},{row}\n{T0 + 1},{row}\n")
    assert found.series == {
        f"s{n}": [(T0, n + 0.5), (T0 + 1, n + 0.5)] for n in range(5000) if n != 7
    }


def test_bundled_cells_are_the_same_cells(read, monkeypatch):
    content = lines("time,a,b,c", "2026-03-12 14:{m},{v},,on")
    expected = read(content).rows
    monkeypatch.setattr(cells, "LISTED_COLUMNS_MAX", 1)
    monkeypatch.setattr(cells, "BUNDLE_COLUMNS", 2)
    assert read(content).rows == expected


def answer(result):
    return json.dumps({"status": "success", "data": {"result": result}}, indent=1).encode()


def test_a_saved_answer_of_prometheus(read):
    labels = {"__name__": "flow", "job": "j", "instance": "i"}
    result = [
        {"metric": labels | {"pump": pump}, "values": [[ts, str(v)] for ts, v in rows]}
        for pump, rows in PUMPS.items()
    ]
    found = read(gzip.compress(answer(result)), "data.json.gz")
    assert found.series == {f"j/i/pump={p}/flow": rows for p, rows in PUMPS.items()}
    assert read(answer([{"metric": labels, "value": [T0, "2"]}]), "data.json").values == [2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"status": "error", "errorType": "timeout", "error": "too slow"}', "too slow"),
        ('{"data": {"resultType": "matrix", "result": []}}', "no readings"),
        ('{"data": {"resultType": "matrix", "result": [{"met', "damaged"),
        ('{"data": {"resultType": "scalar", "result": [1, "2"]}}', "damaged"),
    ],
)
def test_an_answer_without_readings_says_why(read, content, message):
    with pytest.raises(RecordingError, match=message):
        read(content, "data.json")


def workbook(merged="", **sheets):
    """The least that makes an .xlsx. A tuple is a number with a style: 1 a date, 2 a clock."""

    def cell(at, value):
        if isinstance(value, str):
            return f'<c r="{at}" t="inlineStr"><is><t>{value}</t></is></c>'
        number, style = value if isinstance(value, tuple) else (value, 0)
        return f'<c r="{at}" s="{style}"><v>{number}</v></c>'

    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = f'<Relationship Id="{{}}" Type="{kind}/{{}}" Target="{{}}.xml"/>'.format
    links = "".join(link(name, "worksheet", f"worksheets/{name}") for name in sheets)
    listed = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
    styles = "".join(f'<xf numFmtId="{number}"/>' for number in (0, 14, 21))
    parts = {
        "_rels/.rels": f"<Relationships>{link(1, 'officeDocument', 'xl/workbook')}</Relationships>",
        "xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>",
        "xl/workbook.xml": f'<workbook xmlns:r="{kind}"><sheets>{listed}</sheets></workbook>',
        "xl/styles.xml": f"<styleSheet><cellXfs>{styles}</cellXfs></styleSheet>",
    }
    for name, rows in sheets.items():
        data = "".join(
            f'<row r="{n}">'
            + "".join(cell(f"{at}{n}", v) for at, v in zip("BCDE", row, strict=False) if v)
            + "</row>"
            for n, row in enumerate(rows, 3)
        )
        ranges = merged and f'<mergeCells><mergeCell ref="{merged}"/></mergeCells>'
        xml = f"<worksheet><sheetData>{data}</sheetData>{ranges}</worksheet>"
        parts[f"xl/worksheets/{name}.xml"] = xml
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, xml in parts.items():
            archive.writestr(name, xml)
    return content.getvalue()


SHEET = [
    ["Date", "Time", "flow"],
    *([(46093, 1), (ts % 86400 / 86400, 2), value] for ts, value in FLOW["flow"]),
]


def test_a_workbook_is_read_from_its_sheet_of_readings(read):
    assert read(workbook(Cover=[["Pumps", "March"]], Log=SHEET), "data.xlsx").series == FLOW


def test_a_merged_cell_is_in_each_of_its_rows(read):
    rows = [*SHEET[:2], *([None, *row[1:]] for row in SHEET[2:])]
    assert read(workbook("B4:B6", Log=rows), "data.xlsx").series == FLOW


def test_of_two_sheets_of_readings_one_must_be_chosen(read):
    content = workbook(One=[["Date", "Time", "level"], *SHEET[1:]], Two=SHEET)
    for options in ({}, {"sheet": "Three"}):
        with pytest.raises(RecordingError, match="--sheet") as refusal:
            read(content, "data.xlsx", **options)
        assert "'One', 'Two'" in str(refusal.value)
    assert read(gzip.compress(content), "data.xlsx.gz", sheet="Two").series == FLOW


def test_text_with_a_workbooks_name_needs_its_format(read):
    content = lines("time\tflow", "2026-03-12 14:{m}\t{v}")
    with pytest.raises(RecordingError, match="--format csv"):
        read(content, "data.xls")
    assert read(content, "data.xls", format="csv").series == FLOW


def test_a_column_of_times_for_each_series_is_refused_with_a_cure(read):
    rows = [f"2026-03-14 08:0{n}:00,1.{n},2026-03-14 11:0{n}:00,2.{n}" for n in range(5)]
    content = "\n".join(["A Time,A Value,B Time,B Value", *rows])
    with pytest.raises(RecordingError, match="'B Value' seems to have times of its own"):
        read(content)
    cured = read(content, time_column=["B Time"], value_column=["B Value"])
    assert cured.rows[0] == ("r/B Value", 1773486000, 2.0)
    assert len(read("\n".join(["time,a,serviced,b", *rows])).series) == 2


def test_opc_da_codes_are_qualities(read):
    rows = [f"2026-03-14 08:0{n}:00,a,1.5,{code}" for n, code in enumerate((192, 0, 192, 64, 192))]
    found = read("\n".join(["Timestamp,TagName,Value,Quality", *rows]))
    assert (found.frame.row_kind == RowKind.INVALID).tolist() == [0, 1, 0, 1, 0]


def test_numbers_that_may_name_series_with_no_other_sign_get_a_note(read):
    random = np.random.default_rng(0)
    times, loops = 1.7e9 + random.integers(1, 60, 80).cumsum(), random.choice([101, 205], 80)
    rows = [f"{t:.0f},{loop},{random.normal():.3f}" for t, loop in zip(times, loops, strict=True)]
    assert "--room-column 'loop'" in read("\n".join(["time,loop,reading", *rows])).notes
