import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collective_ai.runtime.forecasting.forecast import FORECAST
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
from collective_ai.runtime.protocol.packed_forecasts import pack_forecasts, unpack_forecasts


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
    rng, words = np.random.default_rng(0), FORECAST.itemsize // 4 - 10
    wide = np.dtype([("levels", "f8", 5), ("rest", "u4", words)])
    frame = Frame.of(["a\x1fb"], 0, 1e9, rng.normal(size=2000))
    frame.forecasts = np.zeros(2000, wide)
    frame.forecasts["levels"] = frame.value[:, None]
    assert len(pack(frame)[0]) < 17 * len(frame)  # its value, its series and its mask
    # Differences of every length, and those just short of a power of two, which a float rounds up.
    differences = np.uint64(2**64 - 1) >> rng.integers(0, 64, (2000, 5), np.uint64)
    frame.forecasts["levels"].view(np.uint64)[:] ^= differences
    frame.forecasts["levels"][::7] = rng.choice([np.nan, np.inf, -0.0, -1.0], (286, 5))
    frame.forecasts["rest"] = rng.choice([0, 1, 2**32 - 1], (2000, words))
    (message,) = pack(frame)
    assert unpack(message, wide).forecasts.tobytes() == frame.forecasts.tobytes()


def test_a_usual_forecast_takes_about_a_third_of_its_size():
    rng = np.random.default_rng(0)
    frame = Frame.of(["a\x1fb"], 0, 1e9, rng.uniform(20, 200, 2000))
    frame.forecasts = forecasts = np.zeros(2000, FORECAST)
    forecasts["observed"], forecasts["noise"] = frame.value, rng.random(2000)
    forecasts["predicted"], forecasts["usual"] = frame.value + rng.normal(size=(2, 2000))
    forecasts["lower"] = forecasts["predicted"] - 3.2 * forecasts["noise"]
    forecasts["upper"] = forecasts["predicted"] + 3.2 * forecasts["noise"]
    assert len(pack_forecasts(forecasts, frame.value)) < 29 * len(frame)


@pytest.mark.parametrize("packed", [b"", b"\xff" * 400, bytes(401)])
def test_forecasts_that_do_not_add_up_are_refused(packed):
    with pytest.raises(ValueError, match=r"add up|smaller than"):
        unpack_forecasts(np.frombuffer(bytearray(packed), np.uint8), np.zeros(100), FORECAST)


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
