import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collective_ai.runtime.frames.frame import COLUMNS, Frame, FrameBuilder, RowKind
from collective_ai.runtime.frames.name_table import NameIndex, Names
from collective_ai.runtime.names import (
    from_token,
    room_of,
    room_segment,
    series_name,
    subject_of,
    to_token,
)
from collective_ai.runtime.protocol.frame_codec import FRAME_BYTES_MAX, pack, unpack

FORECAST = np.dtype([("predicted", "f8"), ("status", "u1")], align=True)


def rows_of(frame):
    return [
        (
            frame.name(row),
            frame.position[row],
            frame.literal(row) if frame.row_kind[row] == RowKind.STATE else frame.value[row],
            None if frame.forecasts is None else frame.forecasts["predicted"][row],
        )
        for row in range(len(frame))
    ]


def mixed_frame(count):
    builder = FrameBuilder()
    for row in range(count):
        name = series_name(f"plant/pümp{row % 5000}", "state")
        builder.add(
            name, row, *((f"mode {row}", RowKind.STATE) if row % 7 else (row, RowKind.NUMBER))
        )
    frame = builder.build()
    frame.forecasts = np.zeros(count, FORECAST)
    frame.forecasts["predicted"] = np.arange(count)
    return frame


@pytest.mark.parametrize("count", [1, 9, 30_000])
def test_a_frame_of_any_size_survives_packing(count):
    frame = mixed_frame(count)
    messages = pack(frame)
    assert max(map(len, messages)) <= FRAME_BYTES_MAX
    assert rows_of(Frame.concat([unpack(m, FORECAST) for m in messages])) == rows_of(frame)


def test_forecasts_come_back_bit_for_bit_and_what_rows_share_takes_no_room():
    rng, wide = np.random.default_rng(0), np.dtype([("observed", "f8"), ("rest", "u4", 18)])
    frame = Frame.of(["a\x1fb"], 0, 1e9, rng.normal(size=2000))
    frame.forecasts = np.zeros(2000, wide)
    frame.forecasts["observed"] = frame.value
    assert len(pack(frame)[0]) < 17 * len(frame)  # its value, its series and its mask
    frame.forecasts["observed"][::7] = np.nan
    frame.forecasts["rest"] = rng.choice([0, 1, 2**32 - 1], (2000, 18))
    (message,) = pack(frame)
    assert unpack(message, wide).forecasts.tobytes() == frame.forecasts.tobytes()


def test_columns_that_go_in_runs_take_little_room_and_come_back_exactly():
    rows = np.arange(5000)
    positions = rows + (rows // 700 << 20)
    frame = Frame.of(["a\x1fb"], 0, 1e9 + rows // 50 / 10, rows, arrival=2e9, position=positions)
    (message,) = pack(frame)
    assert len(message) < 13 * len(frame)
    for column in COLUMNS:
        assert getattr(unpack(message), column).tolist() == getattr(frame, column).tolist()


def test_a_packed_selection_carries_only_its_own_names_and_literals():
    (message,) = pack(mixed_frame(100).select(slice(1, 2)))
    frame = unpack(message, FORECAST)
    assert (len(frame.names), list(frame.literals.values())) == (1, ["mode 1"])


def test_runs_isolate_rows_that_are_not_readings():
    frame = Frame.concat([Frame.of(["a\x1fb"], 0, [1, 2], [1, 2]), Frame.tick(3), Frame.tick(4)])
    assert [run.row_kind.tolist() for run in frame.runs()] == [
        [0, 0],
        [RowKind.TICK],
        [RowKind.TICK],
    ]


def test_names_whose_hashes_collide_stay_apart():
    names = Names.of(["a\x1fx", "b\x1fx"])
    names.keys[:] = 7
    assert NameIndex().place(names, np.array([0, 1, 0], np.int32), 9).tolist() == [0, 1, 0]


def test_a_subtree_is_whole_segments():
    names = Names.of(["a/b\x1fx", "a/b/c\x1fx", "a/bc\x1fx", "a\x1fb"])
    assert names.under("a/b").tolist() == [True, True, False, False]


@settings(derandomize=True, deadline=None)
@given(st.text("a%2F5/. *>é\n", min_size=1), st.text("a%2F5/. *>é\n", min_size=1))
def test_any_text_is_one_segment_and_one_token(text, other):
    segment = room_segment(text)
    assert (segment == room_segment(other)) == (text == other)
    assert room_of(subject_of(segment).split(".")) == segment
    assert from_token(to_token(text)) == text
    assert not set(to_token(text)) & set(". *>\n")
