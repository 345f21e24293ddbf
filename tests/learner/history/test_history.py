import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collective_services.learner.history import archive, catalog, codec
from collective_services.learner.history.archive import History
from collective_services.learner.history.memory import MemoryStore
from collective_services.learner.history.points import POINT, PointBatch, downsampled
from collective_services.learner.jobs import DeleteChunks, GetChunks, JobRun, WorkDone

START = 1.7e9
ROOM = np.uint64(6)


class Store(MemoryStore):
    """Runs jobs, notes how many chunks each read fetched, and can crash before a deletion."""

    def __init__(self):
        super().__init__()
        self.fetched, self.crash_on_delete = [], False

    def run(self, job):
        for request in (job_run := JobRun(job)):
            if isinstance(request, GetChunks):
                self.fetched.append(len(request.names))
            if isinstance(request, DeleteChunks) and request.names and self.crash_on_delete:
                raise ConnectionError
            if not isinstance(request, WorkDone):
                job_run.reply = self.answer(request)
        return job_run.result

    def opened(self, bytes_max=2**40, partition=0, partitions=1):
        history = History(bytes_max, partition, partitions)
        self.run(history.open())
        return history

    def read(self, history, key, room=ROOM):
        return self.run(history.read(room, np.array([key]), -np.inf, np.inf))[0]


@pytest.fixture
def store():
    return Store()


@pytest.fixture
def small_chunks(monkeypatch):
    """So that a few thousand points make a deep tree."""
    for module in (archive, catalog):
        monkeypatch.setattr(module, "CHUNK_POINTS_MAX", 256)
        monkeypatch.setattr(module, "BLOCK_POINTS_MAX", 4096)
    monkeypatch.setattr(archive, "HEAD_POINTS_MAX", 4096)


def fleet(series, steps, seed=0, every=10):
    """The series' keys, then each point's key and the points, in order of arrival."""
    random = np.random.default_rng(seed)
    keys = random.integers(0, 2**64, series, dtype=np.uint64)
    points = np.zeros(series * steps, POINT)
    points["ts"] = START + every * np.arange(steps).repeat(series)
    points["value"] = random.normal(50, 1, len(points)).round(2)
    return keys, np.tile(keys, steps), points


numbers = st.floats(-1e36, 1e36) | st.integers(-(10**9), 10**9).map(lambda cents: cents / 100)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from([0, 7, 2**64 - 1]), numbers, numbers), min_size=1))
def test_times_and_values_come_back_exactly_whole_or_by_series(rows):
    keys = np.array([key for key, _, _ in rows], np.uint64)
    points = np.array([(ts, value, np.nan, np.nan, np.nan) for _, ts, value in rows], POINT)
    chunk = codec.encode(PointBatch.of(keys, points))
    for key in np.unique(keys):
        for batch in (codec.decode(chunk), codec.decode(chunk, np.array([key]))):
            found = batch.series(key)
            assert found[["ts", "value"]].tolist() == points[keys == key][["ts", "value"]].tolist()
            assert np.isnan(found["error"]).all()


def test_the_forecast_and_band_keep_their_stated_precision():
    _, keys, points = fleet(1, 1000)
    random = np.random.default_rng(1)
    for field in ("error", "below", "above"):
        points[field] = random.lognormal(0, 10, 1000)
    found = codec.decode(codec.encode(PointBatch.of(keys, points))).points
    np.testing.assert_allclose(found["error"], points["error"], rtol=2e-5)
    np.testing.assert_allclose(found["below"], points["below"], rtol=4e-3)
    np.testing.assert_allclose(found["above"], points["above"], rtol=4e-3)


def test_the_least_compressible_chunk_fits_a_message():
    _, keys, points = fleet(catalog.CHUNK_POINTS_MAX, 1)
    for field in POINT.names:
        points[field] = np.random.default_rng(len(field)).lognormal(0, 10, len(points))
    assert len(codec.encode(PointBatch.of(keys, points))) < 1_000_000


def test_one_series_is_read_from_a_few_of_many_chunks(store, small_chunks):
    keys, point_keys, points = fleet(500, 301)
    history = store.opened()
    store.run(history.append(point_keys, points))
    assert history.chunks["depth"].max() >= 2
    for key in keys[::50]:
        assert store.read(history, key).tolist() == points[point_keys == key].tolist()
        assert store.fetched[-1] < len(store.chunks) / 20


def test_chunks_do_not_depend_on_how_points_arrive(small_chunks):
    _, keys, points = fleet(30, 500)
    whole, pieces = Store(), Store()
    whole.run(whole.opened().append(keys, points))
    history = pieces.opened()
    for start in range(0, len(keys), 777):
        pieces.run(history.append(keys[start : start + 777], points[start : start + 777]))
    assert whole.chunks == pieces.chunks


def test_frequent_checkpoints_do_not_litter_the_store(store):
    keys, point_keys, points = fleet(3, 100)
    history = store.opened()
    for start in range(0, 300, 3):
        store.run(history.append(point_keys[start : start + 3], points[start : start + 3]))
        store.run(history.flush())
    assert len(store.chunks) <= catalog.SMALL_CHUNKS_MAX
    assert len(store.read(store.opened(), keys[0])) == 100


def test_a_crash_in_a_merge_and_writing_everything_again_change_nothing(store, small_chunks):
    keys, point_keys, points = fleet(200, 400)
    store.crash_on_delete = True
    with pytest.raises(ConnectionError):
        store.run(store.opened().append(point_keys, points))
    store.crash_on_delete = False
    history = store.opened()
    store.run(history.append(point_keys[100:], points[100:]))
    for key in keys[::20]:
        assert store.read(history, key).tolist() == points[point_keys == key].tolist()


def test_a_read_finds_chunks_that_another_replica_has_merged(store, small_chunks):
    keys, point_keys, points = fleet(200, 400)
    writer = store.opened()
    store.run(writer.append(point_keys[:20_000], points[:20_000]))
    behind = store.opened()
    store.run(writer.append(point_keys[20_000:], points[20_000:]))
    store.run(writer.flush())
    assert len(store.read(behind, keys[0])) == 400


def test_history_survives_a_change_in_the_number_of_partitions(store):
    keys, point_keys, points = fleet(2, 100)
    for partitions, part in ((4, slice(100)), (5, slice(100, None))):
        history = store.opened(partition=int(ROOM) % partitions, partitions=partitions)
        store.run(history.append(point_keys[part], points[part]))
        store.run(history.flush())
    assert len(store.read(store.opened(partition=0, partitions=3), keys[0])) == 100


def test_over_the_budget_the_old_is_thinned_to_its_extremes_and_then_dropped(store, small_chunks):
    keys, point_keys, points = fleet(1, 60_000)
    points["value"][30_001] = 999
    history = store.opened(bytes_max=30_000)
    store.run(history.append(point_keys, points))
    store.run(history.flush())
    found = store.read(history, keys[0])
    assert sum(map(len, store.chunks.values())) <= 30_000
    assert found[-2000:].tolist() == points[-2000:].tolist()
    assert found["ts"][0] < START + 3600
    assert len(found) < 20_000
    assert 999 in found["value"]

    history.bytes_max = 1000
    store.run(history.append(point_keys[-1:], points[-1:]))
    store.run(history.flush())
    assert sum(map(len, store.chunks.values())) <= 1000
    assert history.totals["history_chunk_dropped"]


def test_a_partition_within_its_share_keeps_everything(store, small_chunks):
    _, greedy_keys, greedy_points = fleet(1, 20_000)
    store.run(store.opened(partition=1, partitions=2).append(greedy_keys, greedy_points))
    keys, point_keys, points = fleet(1, 500, seed=1)
    modest = store.opened(bytes_max=10_000, partition=0, partitions=2)
    store.run(modest.append(point_keys, points))
    store.run(modest.flush())
    assert modest.stored_bytes > 10_000
    assert len(store.read(modest, keys[0])) == 500


def test_a_damaged_chunk_is_counted_and_the_rest_is_read(store, small_chunks):
    keys, point_keys, points = fleet(1, 512)
    history = store.opened()
    store.run(history.append(point_keys, points))
    store.run(history.flush())
    first = next(iter(store.chunks))
    store.chunks[first] = store.chunks[first][:-9]
    assert len(store.read(history, keys[0])) == 256
    assert history.totals["history_chunk_damaged"] == 1


@pytest.mark.parametrize("limit", [2, 3, 100])
def test_downsampling_keeps_the_extremes_within_the_limit(limit):
    _, _, points = fleet(1, 5000)
    points["value"][[1234, 4321]] = 999, -999
    found = downsampled(points, limit)
    assert limit - 1 <= len(found) <= limit
    assert {999, -999} <= set(found["value"])
