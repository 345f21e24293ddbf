"""Forms that plant historians, meters and spreadsheets give their files."""

import pytest

from collective_ai.runtime.frames.frame import RowKind

ROWS = "".join(f"2026-03-17 08:{minute:02}:00,600,7,70,3\n" for minute in range(6))


@pytest.mark.parametrize(
    "header",
    [
        ",Kiln,,Dryer,\nTime,Temp,Pressure,Temp,Pressure",
        "Time,Kiln,Kiln,Dryer,Dryer\n,Temp,Pressure,Temp,Pressure",
        "Time,Kiln,,Dryer,\n,Temp (°C),Pressure,Temp (°C),Pressure",
        "machine,Kiln,Kiln,Dryer,Dryer\nsignal,Temp,Pressure,Temp,Pressure\ntime,,,,",
    ],
)
def test_the_upper_of_two_header_rows_gives_rooms(read, header):
    series = read(f"{header}\n{ROWS}").series
    assert {name: [value for _, value in rows] for name, rows in series.items()} == {
        "Kiln/Temp": [600] * 6,
        "Kiln/Pressure": [7] * 6,
        "Dryer/Temp": [70] * 6,
        "Dryer/Pressure": [3] * 6,
    }


def test_a_line_of_units_is_no_second_header(read):
    assert list(read(f"Time,a,b,c,d\n,°C,bar,°C,bar\n{ROWS}").series) == list("abcd")


def test_a_day_may_end_at_24_00(read):
    text = "Date,Time,kWh\n17.03.2026,23:00,1\n17.03.2026,24:00,2\n18.03.2026,01:00,3\n"
    first, *later = read(text).times
    assert later == [first + 3600, first + 7200]


def test_epochs_under_any_name_for_a_time_are_found(read):
    text = "bytes,t_stamp\n1773734400,1773734400000\n1773734500,1773734460000\n"
    assert read(text).series == {"bytes": [(1773734400, 1773734400), (1773734460, 1773734500)]}


@pytest.mark.parametrize(
    ("column", "good", "bad"), [("Status", "Good", "Bad"), ("OPCQuality", "192", "0")]
)
def test_a_long_tables_quality_may_have_another_name(read, column, good, bad):
    rows = (f"TI1,2026-03-17 08:0{n}:00,{n},{q}\n" for n, q in enumerate([good, bad, good]))
    frame = read(f"Tag,Timestamp,Value,{column}\n{''.join(rows)}").frame
    assert (frame.row_kind == RowKind.INVALID).tolist() == [False, True, False]
