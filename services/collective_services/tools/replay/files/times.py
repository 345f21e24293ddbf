"""Cells to epoch seconds. A time with no offset is read as UTC, and `localize` then moves it."""

import re
from itertools import product

from duckdb import DuckDBPyConnection

from collective_services.sensor.formats.times import EPOCH_SECONDS_MAX
from collective_services.sensor.limits import EARLIEST_TS
from collective_services.tools.replay.files.sql import listed, quoted
from collective_services.tools.replay.files.tables import Column, Table
from collective_services.tools.replay.files.zones import Zone
from collective_services.tools.replay.recording import RecordingError

LATEST_TS = 7_258_118_400.0  # The year 2200: anything later is a misreading.
SPREADSHEET_DAYS_TO_1970 = 25_569
ELAPSED_FROM_TS = 946_684_800  # The year 2000, since the seconds after 1970 mean an unset clock.

_ORDERS = {
    "day-first": ["%d/%m/%y", "%d/%m/%Y"],
    "month-first": ["%m/%d/%y", "%m/%d/%Y"],
    "year-first": ["%y/%m/%d"],
}
# Each shape of date, and the formats that read it once its separators have become slashes.
_SHAPES = {
    r"\d{4}[-/.]\d\d?[-/.]\d": ["%Y/%m/%d"],
    r"\d\d?\.\d\d?\.\d": _ORDERS["day-first"],
    r"\d\d?[- ][A-Za-z]{3}": ["%d/%b/%y", "%d/%b/%Y", "%d/%B/%Y"],
    r"[A-Za-z]{3,9} \d": ["%b/%d/%Y", "%B/%d/%Y"],
}
_CLOCKS = [
    " %H:%M:%S",
    " %H:%M",
    "",
    " %H:%M:%S.%n",
    " %I:%M:%S %p",
    " %I:%M %p",
    " %I:%M:%S.%n %p",
]
_EITHER_ORDER = r"\d\d?[-/]\d\d?[-/]\d"
_FIELDS = r"^ *(\d\d?)[-/](\d\d?)[-/](\d+)"
_COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d([T _]?\d{4}(\d\d)?Z?)?$"
_NUMBER = r"[-+]?[\d.,]+([eE][-+]?\d+)?$"
_OFFSET = (
    r"(:\d\d(?:[.,]\d+)?(?: ?[AaPp][Mm])?) ?([zZ]|[-+]\d\d(?::?\d\d)?|[A-Za-z]{3,4})(?: UTC)?$"
)
_FORMATS_HINT = (
    "--time-format takes day-first, month-first, year-first, spreadsheet (serial days), elapsed"
    " (seconds from any start), or a pattern such as '%d.%m.%Y %H:%M'"
)


def time_cell(columns: list[Column]) -> str:
    """The SQL for a row's time as the file has it."""
    if len(columns) > 1:
        return " || ' ' || ".join(f"trim({column.sql}::VARCHAR)" for column in columns)
    return f"{columns[0].sql}::VARCHAR" if columns[0].kind == "number" else columns[0].sql


class TimeParser:
    """SQL that reads the column `time`. `is_local` says whether it lacks an offset."""

    def __init__(
        self, database: DuckDBPyConnection, table: Table, columns: list[Column], given: str | None
    ) -> None:
        self._database = database
        self._cells = f"SELECT {time_cell(columns)} AS time FROM ({table.sql})"
        self._sample = [" ".join(row) for row in zip(*(c.sample for c in columns), strict=True)]
        number = "try_cast(replace(time, ',', '.') AS DOUBLE)"
        lacks_offset = f"NOT regexp_matches(trim(time), {quoted(_OFFSET)})"
        self.is_local = f"{lacks_offset} AND {number} IS NULL"

        if len(columns) == 1 and columns[0].kind.endswith("time"):
            readers, self.is_local = [_seconds("time")], str(columns[0].kind == "local time")
        elif given == "spreadsheet":
            days = f"{number} - {SPREADSHEET_DAYS_TO_1970}"
            readers, self.is_local = [f"round(({days}) * 86400, 3)"], "true"
        elif given == "elapsed":
            readers, self.is_local = [f"{number} + {ELAPSED_FROM_TS}"], "false"
        elif given and given not in _ORDERS:
            if "%" not in given:
                raise RecordingError(f"--time-format {given!r} is unknown. {_FORMATS_HINT}")
            readers = [_seconds(f"try_strptime(trim(time), {quoted(given)})")]
            self.is_local = str("%z" not in given.lower())
        elif self._mostly(_COMPACT):
            digits = "rpad(regexp_replace(time, '[^0-9]', '', 'g'), 14, '0')"
            readers = [_seconds(f"try_strptime({digits}, '%Y%m%d%H%M%S')")]
            self.is_local = "NOT contains(time, 'Z')"
        else:
            readers = self._readers_by_shape(given, number)
        self._readers = readers

    @property
    def has_local_sample(self) -> bool:
        """Whether any of the first rows needs a zone."""
        if self.is_local.lower() in ("true", "false"):
            return self.is_local.lower() == "true"
        is_absolute = re.compile(f"{_OFFSET}|^(?!{_COMPACT}){_NUMBER}|^\\D*$").search
        return not all(map(is_absolute, self._sample))

    def added_to(self, rows: str) -> str:
        """Those rows with `ts`, which is NULL where no reader gives a plausible time."""
        rows = f"SELECT *, {self._readers[0]} AS ts FROM ({rows})"
        for reader in [*self._readers[1:], "NULL"]:
            either = f"if(ts BETWEEN {EARLIEST_TS} AND {LATEST_TS}, ts, {reader})"
            rows = f"SELECT * REPLACE ({either} AS ts) FROM ({rows})"
        return rows

    def _readers_by_shape(self, order: str | None, number: str) -> list[str]:
        # The cast to TIMESTAMP is several times as fast, but it ignores an offset or a "PM".
        is_bare = "suffix(time, 'Z') OR strlen(time) = 19 AND time LIKE '%:__:__'"
        bare, zoned = (_seconds(f"try_cast(time AS {to})") for to in ("TIMESTAMP", "TIMESTAMPTZ"))
        iso = f"if({is_bare}, {bare}, {zoned})"
        epoch = _by_size(number)
        dates = [
            date
            for shape, formats in _SHAPES.items()
            if any(re.match(shape, cell) for cell in self._sample)
            for date in (_ORDERS[order] if order and formats in _ORDERS.values() else formats)
        ]
        if any(re.match(_EITHER_ORDER, cell) for cell in self._sample):
            dates += _ORDERS[order or self._order_in_file()]
        if not dates:
            return [epoch, iso] if self._mostly(_NUMBER) else [iso, epoch]
        return [iso, _spelled(dates), epoch] if self._mostly(r"\d{4}") else [_spelled(dates), iso]

    def _order_in_file(self) -> str:
        """The order of the first unambiguous date: 31/01 is one, and 01/02 is not."""
        first, second, third = (
            f"try_cast(regexp_extract(time, {quoted(_FIELDS)}, {group}) AS INTEGER)"
            for group in (1, 2, 3)
        )
        example = next(cell for cell in self._sample if re.match(_EITHER_ORDER, cell))
        if not re.match(r"\d+.\d+.\d{4}", example):
            # Days change more often than years do.
            kinds = f"count(DISTINCT {third}) > count(DISTINCT {first}) AND max({second}) <= 12"
            if self._database.sql(f"SELECT {kinds} FROM ({self._cells})").fetchall() == [(True,)]:
                raise _ambiguous_date(example, "year-first, day-first or month-first")
        decisive = (
            f"SELECT {first} > 12 FROM ({self._cells}) WHERE greatest({first}, {second}) > 12"
        )
        for (is_day_first,) in self._database.sql(f"{decisive} LIMIT 1").fetchall():
            return "day-first" if is_day_first else "month-first"
        raise _ambiguous_date(example, "day-first or month-first")

    def _mostly(self, pattern: str) -> bool:
        return sum(bool(re.match(pattern, cell)) for cell in self._sample) > len(self._sample) / 2


def _ambiguous_date(example: str, orders: str) -> RecordingError:
    return RecordingError(
        f"the date {example!r} can be read in two ways, and no other row settles it:"
        f" add --time-format {orders}"
    )


def unreadable(count: int, example: str) -> RecordingError:
    return RecordingError(
        f"{count:,} rows have a time that is not a known spelling of a date after 1970, such as"
        f" {example!r}. --time-column names another column; {_FORMATS_HINT}"
    )


def localize(database: DuckDBPyConnection, timezone: Zone, where: str) -> None:
    """Move the local times of those readings from UTC to this timezone.

    When the clocks go back, an hour comes twice. If a series steps back just once within it, that
    is where its second pass begins; otherwise the whole hour is the first, as it is on the wire.
    """
    if isinstance(timezone, int):
        database.execute(f"UPDATE readings SET ts = ts - ({timezone}) WHERE is_local AND {where}")
        return
    zone = quoted(timezone)
    database.execute(f"""
        CREATE OR REPLACE TEMP TABLE quarters AS
        SELECT quarter,
            epoch(timezone({zone}, make_timestamp(quarter * 900000000))) - quarter * 900 AS shift,
            quarter * 900 - epoch(timezone({zone}, to_timestamp(quarter * 900 + shift - 3600))) = 0
                AS comes_twice
        FROM (SELECT DISTINCT floor(ts / 900)::BIGINT AS quarter FROM readings
              WHERE is_local AND ts IS NOT NULL AND {where});

        CREATE OR REPLACE TEMP TABLE second_pass AS
        WITH steps AS (
            SELECT readings.rowid AS id, label, slot,
                round(ts / 2592000) AS month,
                coalesce(ts <= lag(ts) OVER (PARTITION BY label, slot, month ORDER BY id), false)
                    AS is_back
            FROM readings JOIN quarters ON quarter = floor(ts / 900)
            WHERE comes_twice AND is_local AND {where})
        SELECT id FROM steps
        QUALIFY count_if(is_back) OVER (PARTITION BY label, slot, month) = 1
            AND count_if(is_back) OVER (PARTITION BY label, slot, month ORDER BY id) = 1;

        UPDATE readings SET ts = ts + shift - if(comes_twice, 3600, 0) FROM quarters
        WHERE quarter = floor(ts / 900) AND is_local AND {where};
        UPDATE readings SET ts = ts + 3600 WHERE rowid IN (FROM second_pass);
    """)


def _seconds(moment: str) -> str:
    return f"epoch_us({moment}) / 1e6"


def _by_size(count: str) -> str:
    units = " ".join(
        f"WHEN {count} < {EPOCH_SECONDS_MAX * scale:e} THEN {scale:e}" for scale in (1, 1e3, 1e6)
    )
    return f"{count} / CASE {units} ELSE 1e9 END"


def _spelled(dates: list[str]) -> str:
    """Any offset is set aside, since `strptime` carries one row's offset over to the next."""
    # Meters end a day at 24:00, which `strptime` does not take.
    text = "replace(trim(time), ' 24:00', ' 00:00')"
    local = f"regexp_replace({text}, {quoted(_OFFSET)}, '\\1')"
    slashed = f"regexp_replace({local}, '^(\\w+)[-/. ](\\w+),?[-/. ](\\d+)[,T ]*', '\\1/\\2/\\3 ')"
    formats = listed(quoted(date + clock) for clock, date in product(_CLOCKS, dates))
    moment = f"try_strptime(rtrim(replace({slashed}, ',', '.')), {formats})::VARCHAR"
    offset = f"regexp_extract({text}, {quoted(_OFFSET)}, 2)"
    spaced = f"regexp_replace(upper({offset}), '^([A-Z]{{3}})', ' \\1')"
    seconds = _seconds(f"try_cast({moment} || {spaced} AS TIMESTAMPTZ)")
    return f"({seconds} + if(contains(time, ' 24:00'), 86400, 0))"
