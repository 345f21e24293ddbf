from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from collective_ai.runtime.folding import has_words
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.names import in_subtree, series_name, split_name
from collective_services.learner import browse

segments = st.sampled_from(["a", "ab", "a-b", "B", "é"])
rooms = st.lists(segments, min_size=1, max_size=3).map("/".join)
fleets = st.lists(st.builds(series_name, rooms, segments), unique=True, max_size=30)
quick = settings(max_examples=80, deadline=None, derandomize=True)


@quick
@given(fleets, st.sampled_from(["", "b", "A/b", "É ab", "e"]), rooms | st.just(""), st.booleans())
def test_search_agrees_with_a_plain_scan(names, words, root, direct):
    def matches(name):
        room, event_type = split_name(name)
        placed = room == root if direct else in_subtree(room, root)
        return placed and has_words(f"{room}/{event_type}", words)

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
    chosen = [*list(counts)[::2], f"{root}/absent"]
    assert browse.child_sizes(Names.of(names), root, chosen) == [counts[each] for each in chosen]


@quick
@given(fleets, st.sampled_from(["b", "A/b", "É ab"]), rooms | st.just(""))
def test_the_rooms_found_are_the_highest_with_every_word(names, words, root):
    def highest(room):
        paths = ("/".join(room.split("/")[: depth + 1]) for depth in range(room.count("/") + 1))
        return next((p for p in paths if in_subtree(p, root) and has_words(p, words)), None)

    expected = sorted({highest(split_name(name)[0]) for name in names} - {None})
    assert browse.search_rooms(Names.of(names), words, root, 4) == expected[:4]


def test_shared_depth_counts_shared_rooms_among_series_of_one_event_type():
    others = [("p/l1/a", "load"), ("p/l10/a", "load"), ("q/a", "load"), ("p/l1/a", "overload")]
    names = Names.of(series_name(*other) for other in others)
    shared = browse.shared_depth(names, np.arange(4), series_name("p/l1/b", "load"))
    assert shared.tolist() == [2, 1, 0, -1]
