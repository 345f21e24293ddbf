"""The warning for a room that holds no series."""

import asyncio

import pytest

from collective_ai.runtime.settings.matchers import all_match, parse_matchers
from collective_services.focus.web.scopes import scope_warning

WORKLOAD = "kubernetes-pods/namespace=shop/workload=search"


class OneWorkload:
    """Answers as services do that hold one golden signal."""

    async def call_all(self, service, topic, question):
        if topic == "tree":
            return [{"children": []}]
        room, matchers = f"{WORKLOAD}/http_requests", parse_matchers(question["match"] or "")
        is_found = room.startswith(question["room"]) and all_match(matchers, {"workload": "search"})
        return [[{"room": room, "event_type": "traffic", "label_text": ""}] * is_found]


@pytest.mark.parametrize(
    ("room", "root", "warning"),
    [
        (WORKLOAD, "", None),
        ("search", "", f"no series matches search yet: did you mean {WORKLOAD}?"),
        ('se"arch', "", 'no series matches se"arch yet'),
        ("plant/search", "plant", "no series matches plant/search yet"),
    ],
)
def test_a_workloads_name_leads_to_its_room_within_the_users_subtree(room, root, warning):
    assert asyncio.run(scope_warning(OneWorkload(), room, None, None, root)) == warning
