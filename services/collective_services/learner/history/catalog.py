"""What is known about stored chunks, and which of them to rewrite next."""

import math
from collections.abc import Iterable

import numpy as np
import xxhash

from collective_ai.runtime.arrays import Keys, Mask, Records
from collective_services.learner.history.points import PointBatch

CHUNK = np.dtype(
    [
        # It holds rooms whose key, modulo `partitions`, is `partition`: true in any later layout.
        ("partitions", "u8"),
        ("partition", "u8"),
        ("thinning", "u8"),  # how many times it was thinned
        ("depth", "u8"),
        ("low_key", "u8"),
        ("high_key", "u8"),
        ("since", "i8"),
        ("until", "i8"),
        ("series", "i8"),
        ("points", "i8"),
        ("bytes", "i8"),
        ("digest", "u8"),
    ]
)
# Even with a series to each point and nothing to compress, that is 610 KiB: one NATS message.
CHUNK_POINTS_MAX = 2**14
FANOUT_BITS = 4
BLOCK_POINTS_MAX = CHUNK_POINTS_MAX << FANOUT_BITS
DEPTH_MAX = 64 // FANOUT_BITS - 1
# A chunk of so few series is cheap enough to read, and goes no deeper.
NARROW_SERIES_MAX = 4
# Checkpoints write small chunks. A block may have this many before they are joined.
SMALL_CHUNKS_MAX = 8

# What each thinning keeps: the lowest and the highest reading of so many seconds.
BUCKET_SECONDS = (300.0, 3600.0)
# How long each state lasts relative to the others, when space is short.
_LIFESPANS = np.array([1, 21, 90])


def described(batch: PointBatch, chunk: bytes, like: Records) -> Records:
    """The record of an encoded batch, in the layout, thinning and depth of `like`."""
    record, ts = like[:1].copy(), batch.points["ts"]
    record["low_key"], record["high_key"] = batch.keys[0], batch.keys[-1]
    record["since"], record["until"] = math.floor(ts.min()), math.ceil(ts.max())
    record["series"], record["points"], record["bytes"] = len(batch.keys), len(ts), len(chunk)
    record["digest"] = xxhash.xxh3_64_intdigest(chunk)
    return record


def names_of(chunks: Records) -> list[str]:
    return ["_".join(f"{field:x}" for field in chunk) for chunk in chunks.tolist()]


def from_names(names: Iterable[str]) -> Records:
    """In the order of their times, whatever order the store lists them in."""
    records = [tuple(int(field, 16) for field in name.split("_")) for name in names]
    return np.sort(np.array(records, CHUNK), order=["since", "digest"])


def blocks_of(keys: Keys, depth: int) -> Keys:
    # Shifted twice, because a shift by all 64 bits is undefined.
    blocks: Keys = keys >> np.uint64(1) >> np.uint64(63 - FANOUT_BITS * depth)
    return blocks


def holding(
    chunks: Records, room_key: np.uint64 | None, keys: Keys, since: float, until: float
) -> Mask:
    """The chunks that may hold points of these ascending keys, of one room or of any."""
    found: Mask = (chunks["low_key"] <= keys[-1]) & (chunks["high_key"] >= keys[0])
    near = chunks[found]
    found[found] = (
        (keys.searchsorted(near["low_key"]) < keys.searchsorted(near["high_key"], "right"))
        & (room_key is None or room_key % near["partitions"] == near["partition"])
        & (near["until"] >= since)
        & (near["since"] <= until)
    )
    return found


def before_thinning(chunks: Records) -> Records:
    """Copies whose times reach to the edges of their buckets, where readings may have been."""
    widened, seconds = chunks.copy(), np.array([1, *BUCKET_SECONDS], np.int64)[chunks["thinning"]]
    widened["since"] -= chunks["since"] % seconds
    widened["until"] += np.where(chunks["thinning"], seconds - chunks["until"] % seconds, 0)
    return widened


def next_merge(chunks: Records, written: Records) -> tuple[Records, bool]:
    """What to merge in the block of the chunk just `written`, and whether to go one deeper."""
    depth = int(written["depth"][0])
    in_block = blocks_of(chunks["low_key"], depth) == blocks_of(written["low_key"], depth)
    for field in ("depth", "thinning", "partition", "partitions"):
        in_block &= chunks[field] == written[field]
    block = chunks[in_block]
    wide = block[block["series"] > NARROW_SERIES_MAX]
    if wide["points"].sum() >= BLOCK_POINTS_MAX and depth < DEPTH_MAX:
        return wide, True
    small = block[block["points"] < CHUNK_POINTS_MAX // 2]
    return (small if len(small) > SMALL_CHUNKS_MAX else small[:0]), False


def most_overdue(chunks: Records, now: float) -> Records:
    """The chunk to thin or drop first."""
    age_seconds = np.maximum(now - chunks["until"], 1)
    at = int((age_seconds / _LIFESPANS[chunks["thinning"]]).argmax())
    return chunks[at : at + 1].copy()
