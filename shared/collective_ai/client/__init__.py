"""The library's verbs on a running system, with asyncio."""

from collective_ai.client.client import Client, connect
from collective_ai.client.following import Message

__all__ = ["Client", "Message", "connect"]
