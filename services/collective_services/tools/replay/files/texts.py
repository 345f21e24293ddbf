"""Checks on the cells of `readings` that are not numbers, to catch a file that was misread."""

import unicodedata
from collections.abc import Iterable

from duckdb import DuckDBPyConnection

from collective_services.sensor.limits import STATE_CHARS_MAX
from collective_services.tools.replay.files.catalog import SeriesCatalog
from collective_services.tools.replay.files.headers import clean
from collective_services.tools.replay.files.sql import matches, quoted
from collective_services.tools.replay.recording import RecordingError

# What programs and spreadsheets write where a number is missing. A state may be spelled so too.
MISSING = r"(?i:n/?a|null|none|nil|nat|unavailable|unknown|\\n|-+|[–—.?]|#[a-z/0_]+[!?]?)"
SERIES_NOTED_MAX = 5
REMARK_AMONG_ROWS = 20  # In a shorter file, a lone word may be all that a state had to say.
STATES_COMPARED_MAX = 10_000


def refuse_unclosed_quote(database: DuckDBPyConnection, delimiter: str) -> None:
    """A quote that is not closed makes one cell of the rows that follow it."""
    row_start = quoted(f"\\n[0-9][-0-9/.:+ TZ]{{7,}}\\Q{delimiter}\\E")
    query = f"SELECT text[:40] FROM readings WHERE regexp_matches(text, {row_start}) LIMIT 1"
    for (text,) in database.sql(query).fetchall():
        raise RecordingError(f"the quote before {text!r} is not closed on its line")


def drop_missing_texts(database: DuckDBPyConnection, catalog: SeriesCatalog) -> list[str]:
    """Drop blanks, and marks of a missing number. Returns notes on what is doubtful of the rest."""
    database.execute(f"""
        CREATE OR REPLACE TEMP TABLE texts AS
        SELECT label, slot, text, count(*) AS cells, {matches("text", "")} AS is_blank,
            {matches("text", MISSING)} AS is_mark,
            text IS NOT NULL AND NOT is_blank AND NOT is_mark AS is_word
        FROM readings WHERE ts IS NOT NULL GROUP BY label, slot, text;

        CREATE OR REPLACE TEMP TABLE worded AS
        SELECT label, slot, coalesce(sum(cells) FILTER (text IS NULL), 0) AS numbers,
            coalesce(sum(cells) FILTER (is_word), 0) AS words,
            bool_and(regexp_matches(text, '^ *[-+$€£]?[0-9]')) FILTER (is_word) AS is_numeric,
            min(text) FILTER (is_word) AS example, max(length(text)) AS longest
        FROM texts GROUP BY label, slot;

        UPDATE readings SET ts = NULL
        FROM (FROM texts JOIN worded USING (label, slot)
              WHERE is_blank OR is_mark AND numbers >= words) AS gone
        WHERE readings.label = gone.label AND readings.slot = gone.slot
            AND readings.text = gone.text""")
    remarks = _drop_remarks(database, catalog)
    doubtful = database.sql(f"""
        SELECT {catalog.index_sql}, words, example, longest FROM worded
        WHERE words > 0 AND (numbers > 0 OR is_numeric) OR longest > {STATE_CHARS_MAX}
        ORDER BY ALL LIMIT {SERIES_NOTED_MAX}""").fetchall()
    notes = [
        f"{path}: texts of over {STATE_CHARS_MAX} characters are left out"
        if longest > STATE_CHARS_MAX
        else f"{path}: {words:,} cells are read as states, not numbers, such as {example!r}"
        for index, words, example, longest in doubtful
        if (path := catalog.path(index))
    ]
    states = database.sql(f"""
        SELECT {catalog.index_sql}, text FROM texts WHERE is_word
        ORDER BY ALL LIMIT {STATES_COMPARED_MAX}""").fetchall()
    spelled = (f"{catalog.path(index)} = {clean(text)}" for index, text in states)
    return remarks + notes + lookalike_notes("states", spelled)


def _drop_remarks(database: DuckDBPyConnection, catalog: SeriesCatalog) -> list[str]:
    """A column with one word in it, on a row of no numbers, is a logger's remark and no series."""
    lone = f"""FROM worded WHERE words = 1 AND numbers = 0
        AND (SELECT max(numbers) FROM worded AS other WHERE other.label = worded.label)
            >= {REMARK_AMONG_ROWS}"""
    if not database.sql(f"{lone} LIMIT 1").fetchall():
        return []
    database.execute(f"""CREATE OR REPLACE TEMP TABLE remarks AS
        SELECT readings.rowid AS id, label, slot
        FROM readings SEMI JOIN ({lone}) USING (label, slot)
        ANTI JOIN (FROM readings WHERE text IS NULL) USING (label, ts) WHERE ts IS NOT NULL;
        UPDATE readings SET ts = NULL WHERE rowid IN (SELECT id FROM remarks)""")
    found = database.sql(f"SELECT {catalog.index_sql} FROM remarks ORDER BY ALL").fetchall()
    paths = ", ".join(catalog.path(index) for (index,) in found[:SERIES_NOTED_MAX])
    return [f"left out, as they hold one remark each: {paths}"] if found else []


def lookalike_notes(what: str, texts: Iterable[str]) -> list[str]:
    """Two texts that differ only in case, width or a last full stop were probably meant as one."""
    seen: dict[str, str] = {}
    for text in texts:
        first = seen.setdefault(unicodedata.normalize("NFKC", text).casefold().rstrip("."), text)
        if first != text:
            return [f"{first!r} and {text!r} are taken as two {what}"]
    return []
