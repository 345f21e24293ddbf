"""One partition's history: its head, and the upkeep of its chunks."""

from collections import Counter
from itertools import pairwise

import numpy as np

from collective_ai.runtime.arrays import Keys, Records, grown
from collective_services.learner.history import catalog, codec
from collective_services.learner.history.catalog import BLOCK_POINTS_MAX, CHUNK, CHUNK_POINTS_MAX
from collective_services.learner.history.points import (
    POINT,
    PointBatch,
    in_time_order,
    joined,
    picked,
)
from collective_services.learner.jobs import (
    DeleteChunks,
    GetChunks,
    Job,
    ListChunks,
    PutChunks,
    WorkDone,
)

# The head is the block of all series, and takes at most 9 MiB.
HEAD_POINTS_MAX = BLOCK_POINTS_MAX
# A read takes the newest so many chunks: millions of a series' readings.
READ_CHUNKS_MAX = 256
# A backfill merges chunks so often that it can overtake a long read several times.
READ_TRIES = 8
_WORK_PER_POINT, _WORK_PER_BYTE, _WORK_PER_HEAD_POINT = 0.02, 0.003, 0.0005


class History:
    """Reads may overlap anything; `append` and `flush` must not overlap one another."""

    def __init__(
        self,
        bytes_max: int,
        partition: int = 0,
        partitions: int = 1,
        totals: Counter[str] | None = None,
        marks: dict[str, float] | None = None,
    ) -> None:
        self.bytes_max, self.stored_bytes = bytes_max, 0
        self.totals: Counter[str] = Counter() if totals is None else totals
        self.marks = {} if marks is None else marks
        self.chunks: Records = np.zeros(0, CHUNK)
        self._partition, self._partitions = partition, partitions
        self._head_keys: Keys = np.zeros(0, np.uint64)
        self._head: Records = np.zeros(0, POINT)
        self._head_size = 0

    def open(self) -> Job[None]:
        """Learn what the store holds: this partition's chunks, and all of earlier layouts."""
        chunks = catalog.from_names((yield ListChunks()))
        self.stored_bytes = int(chunks["bytes"].sum())
        earlier = chunks["partitions"] != self._partitions
        self._add(chunks[earlier | (chunks["partition"] == self._partition)])

    def append(self, keys: Keys, points: Records) -> Job[None]:
        """The head is flushed exactly when full, so chunks do not depend on how points arrive."""
        while len(keys):
            start = self._head_size
            count = min(len(keys), HEAD_POINTS_MAX - start)
            self._head_size = stop = start + count
            self._head_keys, self._head = grown(self._head_keys, stop), grown(self._head, stop)
            self._head_keys[start:stop] = keys[:count]
            self._head[start:stop].view(np.uint8)[:] = points[:count].view(np.uint8)
            keys, points = keys[count:], points[count:]
            if stop == HEAD_POINTS_MAX:
                yield from self.flush()

    def flush(self) -> Job[None]:
        """Store the head, merge what has piled up, and get back within the budget."""
        if not (size := self._head_size):
            return
        batch = PointBatch.of(self._head_keys[:size], self._head[:size])
        like = np.zeros(1, CHUNK)
        like["partition"], like["partitions"] = self._partition, self._partitions
        like["depth"] = size == BLOCK_POINTS_MAX and len(batch.keys) > catalog.NARROW_SERIES_MAX
        written = yield from self._replace(like[:0], batch, like)
        self._head_size = 0
        yield from self._merge_around(written)
        yield from self._keep_to_budget()

    def read(
        self, room_key: np.uint64, keys: Keys, since: float, until: float
    ) -> Job[list[Records]]:
        """The points of some series of one room, each in time order."""
        wanted = np.sort(keys)
        for last_try in (False, True):
            chunks = self.chunks[catalog.holding(self.chunks, room_key, wanted, since, until)]
            chunks = chunks[chunks["since"].argsort(kind="stable")][-READ_CHUNKS_MAX:]
            heads, scanned = self._in_head(keys), len(keys) * self._head_size
            stored = yield GetChunks(catalog.names_of(chunks))
            if None not in stored or last_try:
                break
            yield from self._forget_missing(chunks, stored)
        yield WorkDone(_WORK_PER_HEAD_POINT * scanned)
        batches = yield from self._decoded(stored, wanted)
        return [
            in_time_order(joined([*(batch.series(key) for batch in batches), head]), since, until)
            for key, head in zip(keys, heads, strict=True)
        ]

    def read_all(self, wanted: Keys, since: float, until: float) -> Job[tuple[PointBatch, bool]]:
        """At least the points of these ascending keys, and whether none was thinned or lost."""
        for _ in range(READ_TRIES):
            chunks = self.chunks[catalog.holding(self.chunks, None, wanted, since, until)]
            chunks = chunks[chunks["since"].argsort(kind="stable")]
            head_keys = self._head_keys[: self._head_size]
            in_head = np.isin(head_keys, wanted).nonzero()[0]
            head = PointBatch.of(head_keys[in_head], picked(self._head, in_head))
            stored = yield GetChunks(catalog.names_of(chunks))
            if None not in stored:
                break
            yield from self._forget_missing(chunks, stored)
        batches = yield from self._decoded(stored, wanted)
        is_whole = len(batches) == len(chunks) and not chunks["thinning"].any()
        return PointBatch.merged([*batches, head]), is_whole

    def earliest(self) -> float:
        """No reading of an earlier time is held. Infinite if there is none."""
        stored = catalog.before_thinning(self.chunks)["since"].astype(float)
        in_head = self._head["ts"][: self._head_size]
        return float(min(stored.min(initial=np.inf), in_head.min(initial=np.inf)))

    def note_lack(self, cause: str, until: float) -> None:
        """Remember, for exports, that readings up to that time may be missing."""
        mark = f"history_{cause}_ts"
        self.marks[mark] = max(until, self.marks.get(mark, until))

    def _forget_missing(self, chunks: Records, stored: list[bytes | None]) -> Job[None]:
        """A merge overtook a read. If it was another replica's, the catalog is behind."""
        known = len(self.chunks)
        self.chunks = _without(self.chunks, chunks[[chunk is None for chunk in stored]])
        if len(self.chunks) < known:
            yield from self.open()

    def _add(self, chunks: Records) -> None:
        self.chunks = np.concatenate([_without(self.chunks, chunks), chunks])

    def _in_head(self, keys: Keys) -> list[Records]:
        head_keys = self._head_keys[: self._head_size]
        return [picked(self._head, (head_keys == key).nonzero()[0]) for key in keys]

    def _decoded(self, stored: list[bytes | None], wanted: Keys | None) -> Job[list[PointBatch]]:
        batches = []
        for chunk in filter(None, stored):
            try:
                batches.append(codec.decode(chunk, wanted))
            except codec.DamagedChunkError:
                self.totals["history_chunk_damaged"] += 1
            else:
                yield WorkDone(
                    _WORK_PER_BYTE * len(chunk) + _WORK_PER_POINT * len(batches[-1].points)
                )
        return batches

    def _merge_around(self, written: Records) -> Job[None]:
        for at in range(len(written)):
            like = written[at : at + 1].copy()
            old, deeper = catalog.next_merge(self.chunks, like)
            if len(old):
                like["depth"] += deeper
                batch = yield from self._fetched(old)
                yield from self._merge_around((yield from self._replace(old, batch, like)))

    def _keep_to_budget(self) -> Job[None]:
        """The budget is shared: once it is spent, partitions over their share give way."""
        while self.stored_bytes > self.bytes_max:
            own = self.chunks[self.chunks["partition"] % self._partitions == self._partition]
            if own["bytes"].sum() <= self.bytes_max / self._partitions:
                return
            old = catalog.most_overdue(own, own["until"].max())
            like, thinning = old.copy(), int(old["thinning"][0])
            like["thinning"] += 1
            batch = None
            if thinning < len(catalog.BUCKET_SECONDS) and (
                batch := (yield from self._fetched(old))
            ):
                batch = batch.thinned(catalog.BUCKET_SECONDS[thinning])
            if not batch:
                self.note_lack("dropped", float(catalog.before_thinning(old)["until"][0]))
            self.totals["history_chunk_thinned" if batch else "history_chunk_dropped"] += 1
            yield from self._merge_around((yield from self._replace(old, batch, like)))

    def _fetched(self, chunks: Records) -> Job[PointBatch | None]:
        stored = yield GetChunks(catalog.names_of(chunks[chunks["since"].argsort(kind="stable")]))
        batches = yield from self._decoded(stored, None)
        return PointBatch.merged(batches) if batches else None

    def _replace(self, old: Records, batch: PointBatch | None, like: Records) -> Job[Records]:
        """Store a batch at the depth of `like` in place of `old`, and return the new chunks."""
        records, new = [old[:0]], {}
        for piece in _pieces(batch, int(like["depth"][0])) if batch else []:
            chunk = codec.encode(piece)
            records.append(catalog.described(piece, chunk, like))
            new[catalog.names_of(records[-1])[0]] = chunk
            yield WorkDone(2 * _WORK_PER_POINT * len(piece.points))
        written = np.concatenate(records)
        old = _without(old, written)
        self.stored_bytes = (yield PutChunks(new)) - int(old["bytes"].sum())
        self.chunks = _without(self.chunks, old)
        self._add(written)
        yield DeleteChunks(catalog.names_of(old))
        return written


def _without(chunks: Records, others: Records) -> Records:
    gone = np.isin(chunks["digest"], others["digest"])
    names = set(catalog.names_of(others))
    gone[gone] = [name in names for name in catalog.names_of(chunks[gone])]
    return chunks[~gone]


def _pieces(batch: PointBatch, depth: int) -> list[PointBatch]:
    """The batch cut between blocks, and each block into as few equal chunks as it needs."""
    blocks = catalog.blocks_of(batch.keys, depth)
    edges = batch.starts[np.r_[0, (blocks[1:] != blocks[:-1]).nonzero()[0] + 1, len(blocks)]]
    pieces = []
    for start, stop in pairwise(edges.tolist()):
        count = -((start - stop) // CHUNK_POINTS_MAX)
        cuts = [start + (stop - start) * piece // count for piece in range(count + 1)]
        pieces += [batch.cut(first, last) for first, last in pairwise(cuts)]
    return pieces
