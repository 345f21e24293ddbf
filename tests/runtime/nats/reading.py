"""Reading a known number of messages."""

import asyncio


async def read(reader, count):
    """Steps until `count` messages have come."""
    steps = []
    async with asyncio.timeout(30):
        while sum(map(len, steps)) < count:
            steps += filter(None, [await reader.read()])
    return steps


async def payloads(reader, count):
    return [payload for step in await read(reader, count) for payload in step.payloads]
