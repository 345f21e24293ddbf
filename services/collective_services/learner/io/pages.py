"""Holds the pages of exports while focus fetches them, a message's worth at a time."""

import base64
import secrets

PIECE_BYTES = 720 * 1024  # In base64 that still fits a reply.
PAGES_MAX = 4  # Past this, the oldest is taken to be abandoned.


class HeldPages:
    def __init__(self) -> None:
        self._pages: dict[str, bytes] = {}

    def hold(self, packed: bytes) -> tuple[str, int]:
        """The page's id, and the number of its pieces."""
        if len(self._pages) >= PAGES_MAX:
            del self._pages[next(iter(self._pages))]
        self._pages[page_id := secrets.token_hex(8)] = packed
        return page_id, -(-len(packed) // PIECE_BYTES)

    def piece(self, page_id: str, number: int) -> str:
        """Raises LookupError if the page is gone, as it is after its last piece."""
        packed, end = self._pages[page_id], (number + 1) * PIECE_BYTES
        if end >= len(packed):
            del self._pages[page_id]
        return base64.b64encode(packed[end - PIECE_BYTES : end]).decode()
