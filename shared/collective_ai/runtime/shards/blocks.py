"""Bytes of any length in the STATE stream, as compressed blocks with digests."""

import asyncio
from typing import Any

import cramjam
import numpy as np
import xxhash

from collective_ai.runtime.arrays import Bytes
from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.nats.tasks import retry_forever

# Fits a message even if it does not compress, and blocks the event loop for about a millisecond.
BLOCK_BYTES = 512 * 1024

Block = tuple[int, str]  # its sequence and digest


class DamagedBlock(Exception):
    """A block is missing or altered."""


async def write_blocks(
    bus: Bus, subject: str, data: Bytes, reusable: dict[str, int], written: list[int]
) -> list[Block]:
    """`reusable` has the sequences of stored blocks by digest. New ones are added to `written`."""
    blocks = []
    for start in range(0, len(data), BLOCK_BYTES):
        block = data[start : start + BLOCK_BYTES].data
        digest = xxhash.xxh3_128_hexdigest(block)
        if digest in reusable:
            await asyncio.sleep(0)
        else:
            reusable[digest] = await bus.store(subject, bytes(cramjam.snappy.compress_raw(block)))
            written.append(reusable[digest])
        blocks.append((reusable[digest], digest))
    return blocks


async def read_blocks(bus: Bus, blocks: list[Block], size: int) -> Bytes:
    data = np.empty(size, np.uint8)
    for number, (sequence, digest) in enumerate(blocks):
        block = await _read_block(bus, sequence)
        if xxhash.xxh3_128_hexdigest(block) != digest:
            raise DamagedBlock(f"block {sequence} does not match its digest")
        data[number * BLOCK_BYTES : (number + 1) * BLOCK_BYTES] = np.frombuffer(block, np.uint8)
    return data


async def delete_block(bus: Bus, sequence: int) -> None:
    request = {"seq": sequence, "no_erase": True}
    await bus.api(f"STREAM.MSG.DELETE.{bus.subjects.stream('STATE')}", request)


async def _read_block(bus: Bus, sequence: int) -> Any:
    stored = await retry_forever(lambda: bus.get(bus.subjects.stream("STATE"), sequence))
    if stored is None:
        raise DamagedBlock(f"block {sequence} is missing")
    try:
        return cramjam.snappy.decompress_raw(stored.data)
    except cramjam.DecompressionError as error:
        raise DamagedBlock(f"block {sequence} does not decompress") from error
