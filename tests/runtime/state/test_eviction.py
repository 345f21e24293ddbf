import numpy as np
import pytest

from collective_ai.runtime.frames.frame import Frame, FrameBuilder, RowKind
from collective_ai.runtime.names import series_name
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.state.eviction import runs_with_eviction
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator.core import Comparator
from collective_services.learner.core import Learner
from collective_services.predictor.core import Predictor
from tests.runtime.state.tables import table_of

RETIRE = {"command": "retire", "issued_at": 1e9}


def frame_of(rows):
    """Each row is a room, and a row kind if it is not a reading."""
    builder = FrameBuilder()
    for at, (room, *kind) in enumerate(rows):
        is_command = kind == [RowKind.COMMAND]
        name = series_name(room, "" if is_command else "x")
        builder.add(name, 1e9 + at / 10, RETIRE if is_command else 1.0, *kind)
    return builder.build()


def feed(table, frame):
    refused = []
    for run in runs_with_eviction(table, frame):
        if run.row_kind[0] == RowKind.NUMBER:
            refused += run.position[table.rows_for(run) < 0].tolist()
    return refused


@pytest.mark.parametrize("ending", ["stale", "retired"])
def test_ended_series_give_way_at_once_in_every_service(ending):
    settings = Settings(limits={"series_per_partition": 10})
    old, new = [(f"old/{n}",) for n in range(10)], [(f"new/{n}",) for n in range(10)]
    stale = [(room, RowKind.STALE) for (room,) in old]
    ends = stale if ending == "stale" else [("old", RowKind.COMMAND)]
    cores = predictor, comparator, learner = (
        Predictor(settings),
        Comparator(settings),
        Learner(settings),
    )
    predicted = predictor.step(frame_of([*old, *old, *old, *ends, old[3], *new]))
    comparator.step(predicted)
    list(learner.step(predicted))
    expected = {series_name(room, "x") for (room,) in [old[3], *new[:9]]}
    assert [set(core.table.names) for core in cores] == [expected] * 3
    assert comparator.table.totals["refused"] == 1


@pytest.mark.parametrize("series_max", [20, 300])
def test_neither_framing_nor_a_restart_changes_what_is_evicted_or_refused(series_max):
    random = np.random.default_rng(series_max)
    rooms, is_stale = random.integers(3 * series_max, size=3000), random.random(3000) < 0.3
    rows = zip(rooms, is_stale, strict=True)
    frame = frame_of([(f"r{room}", RowKind.STALE)[: 1 + int(stale)] for room, stale in rows])
    whole, cut = SeriesTable({}, None, series_max), SeriesTable({}, None, series_max)
    expected, refused = feed(whole, frame), []
    for start in range(0, len(frame), 7):
        refused += feed(cut, frame.select(slice(start, start + 7)))
        cut = SeriesTable({}, None, series_max, cut.save())
    assert expected
    assert whole.totals["evicted"] > 50
    assert (refused, list(cut.names)) == (expected, list(whole.names))


def test_one_off_series_make_room_and_steady_ones_stay():
    table = table_of([f"flood/{n}\x1fx" for n in range(99)])
    for _ in range(3):
        table.row("steady\x1fx", 0.0)
    feed(table, Frame.tick(100.0))
    assert list(table.names) == ["steady\x1fx"]


def test_time_for_which_the_system_was_stopped_evicts_nothing():
    year, table = 365 * 86400.0, table_of(["a\x1fx"], arrival=1e9)
    feed(table, Frame.tick(1e9))
    feed(table, Frame.tick(1e9 + year, after_outage=True))
    assert table.size == 1
    feed(table, Frame.tick(1e9 + 2 * year))
    assert table.size == 0
