"""The part of an incident that lies in one subtree, for a reader who may see no more."""

from collections import Counter
from dataclasses import replace

from collective_ai.runtime.names import in_subtree
from collective_services.focus.incidents.incident import Incident, StoryNote

_WIDER = StoryNote("excerpt", "The incident also reaches beyond these rooms.")
_OF_OTHER_ROOMS = "lesson"  # The source of the note that quotes a verdict from elsewhere.


def excerpt_of(incident: Incident, room: str) -> Incident | None:
    """None if no member is in the subtree. Notes, facts and labels may tell of the others."""
    if in_subtree(incident.room, room):
        notes = [each for each in incident.notes if not room or each.source != _OF_OTHER_ROOMS]
        return incident if len(notes) == len(incident.notes) else replace(incident, notes=notes)
    if not in_subtree(room, incident.room):
        return None
    members = {name: each for name, each in incident.members.items() if in_subtree(each.room, room)}
    if not members:
        return None
    return replace(
        incident,
        room=room,
        members=members,
        lead=max(members, key=lambda name: members[name].rank),
        opened=min(each.first_time for each in members.values()),
        last_time=max(each.last_time for each in members.values()),
        unfollowed=0,
        counts=dict(Counter(each.state for each in members.values())),
        gaps=sum(len(each.gap_ids) for each in members.values()),
        notes=[_WIDER],
        facts={},
        labels={},
        runbook_url=None,
        delivery={},
    )
