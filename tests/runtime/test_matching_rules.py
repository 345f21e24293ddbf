"""The index of room patterns finds what trying each one would."""

import random

from collective_ai.runtime.settings.rooms import covers, matching_rules


def test_patterns_are_found_the_weakest_first():
    chance = random.Random(0)
    patterns = (".".join(chance.choices("ab*", k=chance.randint(1, 4))) for _ in range(60))
    keys = list(dict.fromkeys([*patterns, ">", "a.>"]))

    def strength(key):
        tokens = [token for token in key.split(".") if token != ">"]
        return len(tokens), -tokens.count("*")

    for _ in range(100):
        room, event_type = chance.choices("abc", k=chance.randint(1, 4)), chance.choice(["", "a"])
        path = [*room, event_type] if event_type else room
        expected = sorted((key for key in keys if covers(key, path)), key=strength)
        assert matching_rules(keys, "/".join(room), event_type, "") == expected
