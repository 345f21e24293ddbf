"""What is known of each edge node: its births, its sequence numbers, and requests for a rebirth."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import cast

from pydantic import TypeAdapter

from collective_ai.runtime.arrays import State
from collective_ai.runtime.state.strict import load_json

STATE_KEY = "sparkplug"
#: The subject under which a bridge's announcements are relayed to a Sparkplug source.
BRIDGE = "bridge"
#: Nodes, devices and metrics together. Past this, the nodes that were heard longest ago go.
ENTRIES_MAX = 500_000
SEQUENCE_MODULUS = 256
#: A node that goes on missing messages, or ignores requests, is asked ever more rarely.
REBIRTH_WAIT_SECONDS_MIN, REBIRTH_WAIT_SECONDS_MAX = 10.0, 3600.0
#: A node is waited for so many times its longest pause, once it has been known for two such waits.
WAIT_PAUSES, WAIT_SECONDS_MIN = 6, 300.0
#: A pause is forgotten after this many times its length.
PAUSE_MEMORY = 16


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
    known_seconds: float = 0.0  # for how long it has been heard with nothing lost
    longest_pause_seconds: float = 0.0
    renewed_at: float = 0.0
    missed_at: float | None = None  # unless it is heard before
    probe_at: float | None = None
    is_cut_off: bool = False  # a bridge has gone since it was last heard

    @property
    def is_online(self) -> bool:
        """As far as births and deaths tell."""
        return "" in self.births and self.births[""].is_online

    @property
    def wait_seconds(self) -> float | None:
        wait = max(WAIT_PAUSES * self.longest_pause_seconds, WAIT_SECONDS_MIN)
        return wait if self.known_seconds >= 2 * wait else None

    def is_missed(self, now: float) -> bool:
        return self.missed_at is not None and now >= self.missed_at

    def hear(self, now: float, is_unbroken: bool) -> None:
        """Only a pause in which nothing was lost says how quiet the node can be."""
        pause, self.heard_at = max(now - self.heard_at, 0.0), now
        if is_unbroken:
            faded = self.longest_pause_seconds - pause / PAUSE_MEMORY
            self.longest_pause_seconds = max(pause, faded)
            self.known_seconds += pause

    def may_probe(self, now: float) -> bool:
        """Whether it is time to ask a quiet node for its birth. If so, it counts as asked."""
        if self.probe_at is None or now < self.probe_at:
            return False
        quiet = max(now - self.heard_at, REBIRTH_WAIT_SECONDS_MIN)
        self.probe_at = now + min(quiet / 2, REBIRTH_WAIT_SECONDS_MAX)
        return True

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

    def node(self, key: str) -> Node:
        return self._nodes.get(key) or self._nodes.setdefault(key, Node())

    def nodes_under(self, prefix: str) -> Iterator[tuple[str, Node]]:
        """Each with the rest of its key."""
        for key, node in self._nodes.items():
            if key.startswith(prefix):
                yield key.removeprefix(prefix), node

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
