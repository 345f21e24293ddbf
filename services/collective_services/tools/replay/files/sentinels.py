"""Points out numbers that instruments write for "no value". They stay as they are."""

import orjson
from duckdb import DuckDBPyConnection

from collective_ai.runtime.names import split_name, to_token
from collective_ai.runtime.settings import Settings
from collective_services.tools.replay.files.catalog import SeriesCatalog

SERIES_CHECKED_MAX = 1000
NOTES_MAX = 3

_NINES = [float("9" * whole + "." + "9" * part) for whole in range(2, 8) for part in range(4)]
_LIMITS = [32767, 32768, 65535, 3276.7, 3276.8, 6553.5, 327.67, 327.68, 655.35]
_LIMITS += [2**31 - 1, 2**31, 2**32 - 1, 8888, 7999, 6999, 999.25]
_NEGATIVE = [100, 127, 128, 200, 300, 500, 888, 1000, 10000]
# 99.9 is an ordinary percentage, so small runs of nines count only below zero.
SENTINELS = sorted(
    {-code for code in (*_NINES, *_LIMITS, *_NEGATIVE)}
    | {code for code in (*_NINES, *_LIMITS) if code > 300}
)
_IS_OUTSIDE = "(value < -98 OR value > 300)"  # a quick test that every code passes


def sentinel_notes(
    database: DuckDBPyConnection, catalog: SeriesCatalog, settings: Settings, room: str
) -> list[str]:
    """A customary code is a likely sentinel where it lies far outside its series' other values."""
    if not database.sql(f"FROM readings WHERE {_IS_OUTSIDE} LIMIT 1").fetchall():
        return []
    is_code = f"value IN (SELECT unnest('{SENTINELS}'::DOUBLE[]))"
    database.execute(f"""CREATE OR REPLACE TEMP TABLE codes AS
        SELECT label, slot, value AS code, count(*) AS cells FROM readings
        WHERE {_IS_OUTSIDE} AND ts IS NOT NULL AND NOT is_bad AND {is_code}
        GROUP BY ALL ORDER BY cells DESC, label, slot, code LIMIT {SERIES_CHECKED_MAX}""")
    if not database.sql("FROM codes LIMIT 1").fetchall():
        return []
    found = database.sql(f"""
        SELECT {catalog.index_sql}, code, cells FROM codes JOIN (
            SELECT label, slot, min(value) AS low, max(value) AS high
            FROM readings SEMI JOIN codes USING (label, slot)
            WHERE isfinite(value) AND ts IS NOT NULL AND NOT {is_code} GROUP BY ALL
        ) USING (label, slot)
        WHERE code < 0 AND low >= 0 OR greatest(low - code, code - high) > high - low
        ORDER BY cells DESC, 1, code""").fetchall()
    by_code: dict[float, list[tuple[str, int]]] = {}
    for index, code, cells in found:
        if (series := catalog.series[index]) >= 0:
            name = catalog.names[series]
            if code not in settings.rooms_for(*split_name(name)).invalid_values:
                by_code.setdefault(code, []).append((name, cells))
    return [_note(code, series, room) for code, series in by_code.items()][:NOTES_MAX]


def _note(code: float, series: list[tuple[str, int]], room: str) -> str:
    own_room, event_type = split_name(series[0][0])
    tokens = [*own_room.split("/"), event_type] if len(series) == 1 else room.split("/")
    pattern = ".".join(to_token(token).replace("/", "%2F") for token in tokens) or ">"
    others = f" and {len(series) - 1:,} more" if len(series) > 1 else ""
    return (
        f"{own_room}/{event_type}{others}: {code:.12g} ({sum(n for _, n in series):,} readings)"
        ' looks like a code for "no value". If it is, put this in the --config file:'
        f"\n[rooms.{orjson.dumps(pattern).decode()}]\ninvalid_values = [{code:.12g}]"
    )
