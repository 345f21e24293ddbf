from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.names import in_subtree, series_name, split_name
from collective_services.learner import browse

segments = st.sampled_from(["a", "ab", "a-b", "B", "é"])
rooms = st.lists(segments, min_size=1, max_size=3).map("/".join)
fleets = st.lists(st.builds(series_name, rooms, segments), unique=True, max_size=30)
quick = settings(max_examples=80, deadline=None, derandomize=True)


@quick
@given(fleets, st.sampled_from(["", "b", "A/b", "é ab"]), rooms | st.just(""), st.booleans())
def test_search_agrees_with_a_plain_scan(names, words, root, direct):
    def matches(name):
        room, event_type = split_name(name)
        placed = room == root if direct else in_subtree(room, root)
        return placed and all(w.lower() in f"{room}/{event_type}".lower() for w in words.split())

    rows, total = browse.search(Names.of(names), words, root, 4, direct)
    expected = sorted(filter(matches, names))
    assert ([names[row] for row in rows], total) == (expected[:4], len(expected))


@quick
@given(fleets, segments | st.just(""))
def test_children_agree_with_a_plain_scan(names, root):
    inside = [room for room, _ in map(split_name, names) if in_subtree(room, root)]
    depth = 2 if root else 1
    counts = Counter("/".join(room.split("/")[:depth]) for room in inside if room != root)
    expected = [
        {
            "room": child,
            "series_count": counts[child],
            "has_children": any(room.startswith(child + "/") for room in inside),
        }
        for child in sorted(counts)[:3]
    ]
    assert browse.children(Names.of(names), root, 3) == (expected, len(inside))


def test_shared_depth_counts_shared_rooms_among_series_of_one_event_type():
    others = [("p/l1/a", "load"), ("p/l10/a", "load"), ("q/a", "load"), ("p/l1/a", "overload")]
    names = Names.of(series_name(*other) for other in others)
    shared = browse.shared_depth(names, np.arange(4), series_name("p/l1/b", "load"))
    assert shared.tolist() == [2, 1, 0, -1]
