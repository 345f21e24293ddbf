"""What the API adds to the views of incidents and actions, from the clock and the rest of focus."""

import time
from typing import Literal

from collective_ai.runtime.names import in_subtree
from collective_ai.runtime.settings.display import scaled
from collective_ai.runtime.times import iso
from collective_services.focus.actions.action import Action
from collective_services.focus.actions.window import is_over, is_within
from collective_services.focus.core import Focus
from collective_services.focus.incidents.excerpt import excerpt_of
from collective_services.focus.incidents.incident import IncidentMember
from collective_services.focus.incidents.story import headline_of, words_of
from collective_services.focus.views import ActionView, MemberView, action_view, member_view


class ActionRow(ActionView):
    headline: str | None  # of its incident
    silence_state: Literal["waiting", "holding", "over"] | None


class MemberAccount(MemberView):
    """With the rest of its strongest gap, which is the one that a story tells."""

    worst_ts: str
    lower: float | None
    upper: float | None
    words: dict[str, str]  # that gap's numbers, as a story writes them
    cadence_seconds: float
    is_rate: bool  # the numbers are a counter's rates, and not as it sent them


def action_row(core: Focus, action: Action, subtree: str) -> ActionRow:
    """Of an action that reaches beyond the subtree, only what was done, when and by whom."""
    whole = core.store.get(action.incident_id or "")
    incident = excerpt_of(whole, subtree) if whole else None
    headline = headline_of(incident) if incident else None
    row: ActionRow = {**action_view(action), "headline": headline, "silence_state": None}
    if not in_subtree(action.room or "", subtree):
        row |= {"room": None, "event_type": None, "match": None, "comment": None, "warning": None}
    if action.window and action.is_rule:
        now = time.time()
        between: Literal["over", "waiting"] = "over" if is_over(action.window, now) else "waiting"
        row["silence_state"] = "holding" if is_within(action.window, now) else between
    return row


def member_account(member: IncidentMember) -> MemberAccount:
    return {
        **member_view(member),
        "worst_ts": iso(member.worst_time),
        "lower": scaled(member.lower, member.scale),
        "upper": scaled(member.upper, member.scale),
        "words": words_of(member),
        "cadence_seconds": member.cadence_seconds,
        "is_rate": member.is_rate,
    }
