"""What is known of each edge node: its births, its sequence numbers, and requests for a rebirth."""

from dataclasses import dataclass, field
from typing import cast

from pydantic import TypeAdapter

from collective_ai.runtime.arrays import State
from collective_ai.runtime.state.strict import load_json

STATE_KEY = "sparkplug"
#: Nodes, devices and metrics together. Past this, the nodes that were heard longest ago go.
ENTRIES_MAX = 500_000
SEQUENCE_MODULUS = 256
#: A node that goes on missing messages, or ignores requests, is asked ever more rarely.
REBIRTH_WAIT_SECONDS_MIN, REBIRTH_WAIT_SECONDS_MAX = 10.0, 3600.0


@dataclass(slots=True)
class Birth:
    """What a node or a device declared. Its data need not repeat any of it."""

    names: dict[int, str] = field(default_factory=dict)  # by alias
    datatypes: dict[str, int] = field(default_factory=dict)  # by name
    units: dict[str, str] = field(default_factory=dict)
    is_online: bool = True


@dataclass(slots=True)
class Node:
    births: dict[str, Birth] = field(default_factory=dict)  # by device; its own is under ""
    bd_seq: int | None = None  # numbers its MQTT session
    earlier_bd_seq: int | None = None
    seq: int | None = None
    heard_at: float = 0.0
    asked_at: float = 0.0
    rebirth_wait_seconds: float = 0.0

    @property
    def size(self) -> int:
        return 1 + sum(1 + len(each.datatypes) + len(each.names) for each in self.births.values())

    def begin_session(self, bd_seq: int | None) -> None:
        """A rebirth on request repeats the session's number."""
        if bd_seq != self.bd_seq:
            self.earlier_bd_seq, self.bd_seq = self.bd_seq, bd_seq
        self.seq = None

    def is_of_earlier_session(self, bd_seq: int | None) -> bool:
        """A server may send a node's will after the node has connected again.

        Any other mismatch is a death: a birth may have been missed, and some clients send the
        number of their next session.
        """
        if bd_seq is None or self.bd_seq is None or bd_seq == self.bd_seq:
            return False
        return bd_seq in (self.earlier_bd_seq, (self.bd_seq - 1) % SEQUENCE_MODULUS)

    def follows(self, seq: int) -> bool:
        """Take in a message's number. False if one before it is missing."""
        last, self.seq = self.seq, seq
        return last is None or (seq - last) % SEQUENCE_MODULUS <= 1

    def may_ask(self, now: float) -> bool:
        """Whether a rebirth may be requested now. If so, it counts as requested."""
        waited = now - self.asked_at
        if waited < self.rebirth_wait_seconds:
            return False
        is_new_trouble = waited > 2 * REBIRTH_WAIT_SECONDS_MAX
        wait = REBIRTH_WAIT_SECONDS_MIN if is_new_trouble else 2 * self.rebirth_wait_seconds
        self.asked_at, self.rebirth_wait_seconds = now, min(wait, REBIRTH_WAIT_SECONDS_MAX)
        return True


_NODES = TypeAdapter(dict[str, Node])


class Sessions:
    """The nodes of all of a lane's sources, by source, group and node."""

    def __init__(self, state: State | None = None) -> None:
        stored = cast(bytes | None, (state or {}).get(STATE_KEY))
        self._nodes: dict[str, Node] = load_json(_NODES, stored, STATE_KEY) if stored else {}
        self._sizes = {key: node.size for key, node in self._nodes.items()}
        self._total = sum(self._sizes.values())

    def node(self, key: str, now: float) -> Node:
        node = self._nodes.get(key) or self._nodes.setdefault(key, Node())
        node.heard_at = now
        return node

    def trim(self, key: str, is_resized: bool) -> int:
        """Call this after each message of a node. Returns how many nodes were forgotten."""
        if is_resized or key not in self._sizes:
            size = self._nodes[key].size
            self._total, self._sizes[key] = self._total + size - self._sizes.get(key, 0), size
        if self._total <= ENTRIES_MAX:
            return 0
        count = len(self._nodes)
        for oldest in sorted(self._nodes, key=lambda each: self._nodes[each].heard_at):
            if self._total > 0.9 * ENTRIES_MAX:  # so that sorting is rare
                self._total -= self._sizes.pop(oldest)
                del self._nodes[oldest]
        return count - len(self._nodes)

    def save(self) -> State:
        return {STATE_KEY: _NODES.dump_json(self._nodes)} if self._nodes else {}
