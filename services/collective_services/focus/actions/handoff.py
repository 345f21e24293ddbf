"""Silences, retirements and expectations that go to a peer with their room.

The sender keeps its own, in case it judges the room again. Undone rules travel too, and an import
only adds a rule or undoes one, so a room can move back and forth and a repeat changes nothing.
"""

from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from collective_ai.runtime.names import in_subtree, split_name
from collective_ai.runtime.settings.matchers import parse_matchers
from collective_services.focus.actions.action import Action
from collective_services.focus.actions.rules import OperatorRules
from collective_services.focus.actions.window import is_over, is_within

_ACTIONS = TypeAdapter(list[Action])


def export_rules(rules: OperatorRules, room: str, now: float) -> list[Any]:
    parts = (_part_within(action, room, now) for action in rules.actions.values())
    exported: list[Any] = _ACTIONS.dump_python([part for part in parts if part], mode="json")
    return exported


def parse_rules(items: list[Any], room: str) -> list[Action]:
    """Raises ValueError unless each is a rule, in force or undone, on nothing outside the room."""
    try:
        actions = _ACTIONS.validate_python(items)
        for window in (action.window for action in actions if action.window):
            is_within(window, window["starts"])
        parse_matchers([action.match for action in actions if action.match])
    except (ValueError, LookupError, ArithmeticError, OSError) as error:
        raise ValueError(f"a rule is invalid ({type(error).__name__})") from error
    for action in actions:
        rooms = [action.room or "", *(split_name(name)[0] for name in action.shapes)]
        if not _was_rule(action) or not all(in_subtree(each, room) for each in rooms):
            raise ValueError(f"a rule is invalid: {action.action_id} is not a rule on {room}")
    return actions


def import_rules(rules: OperatorRules, items: list[Any], room: str) -> None:
    for action in parse_rules(items, room):
        known = rules.actions.get(action.action_id)
        if known is None and action.is_rule:
            if not rules.free_capacity(len(action.subjects), action.time):
                action.refused, action.shapes = "there were too many rules to take it over", {}
            rules.add(action)
        elif known and known.is_rule and known.room == action.room and action.undone is not None:
            rules.undo(known, action.undone)


def _was_rule(action: Action) -> bool:
    """A tuning is a room's setting, and each peer has its own settings."""
    return action.action != "tune" and replace(action, undone=None).is_rule


def _part_within(action: Action, room: str, now: float) -> Action | None:
    """A rule on a wider room is narrowed, and loses its comment: that room may not be shared."""
    if not _was_rule(action) or (action.window and is_over(action.window, now)):
        return None
    if in_subtree(action.room or "", room):
        return action
    if action.event_type or not in_subtree(room, action.room or ""):
        return None
    shapes = {n: shape for n, shape in action.shapes.items() if in_subtree(split_name(n)[0], room)}
    if action.shapes and not shapes:
        return None
    return replace(action, room=room, shapes=shapes, comment=None, warning=None, incident_id=None)
