"""Describes all that the code stores, one line for each field, so that a change shows in a diff.

    python -m tests.resilience.fingerprint

records it for the current format, unless that format has been released.
"""

import dataclasses
import enum
import re
import sys
import tempfile
import types
import typing
from pathlib import Path

import numpy as np
import orjson
import pydantic
from typing_extensions import is_typeddict

from collective_ai.runtime.forecasting.forecast import FORECAST
from collective_ai.runtime.frames.frame import COLUMNS, RowKind
from collective_ai.runtime.frames.header import HEADER
from collective_ai.runtime.nats.layout import state_kind
from collective_ai.runtime.protocol import commands
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.state.migrations import STATE_FORMAT, migrate
from collective_services.comparator.core import Comparator
from collective_services.focus.actions.action import Action
from collective_services.focus.core import Focus
from collective_services.focus.history import records
from collective_services.focus.incidents.incident import Incident
from collective_services.focus.incidents.storm import Storm
from collective_services.focus.log import Entry
from collective_services.focus.paging.lessons import Lesson
from collective_services.focus.paging.verdicts import Judgement
from collective_services.focus.tracking.activity import RecentGap
from collective_services.focus.tracking.grouping import Neighbourhood
from collective_services.learner.core import Learner
from collective_services.learner.history import codec as history_codec
from collective_services.peers.hooks.comparator import PeerComparatorHook
from collective_services.peers.hooks.predictor import PeerPredictorHook
from collective_services.peers.io.worker import open_agent
from collective_services.peers.state.agent import AgentState
from collective_services.predictor.core import Predictor
from collective_services.predictor.outside.standing import Standing
from collective_services.sensor.formats.sparkplug.sessions import Node
from collective_services.sensor.naming.samples import Sample
from collective_services.sensor.siblings.members import MEMBER
from collective_services.sensor.signals.core import DeriverState
from collective_services.tools.backup.folder import read_state, state_file, verified_manifest
from tests.resilience import stored_site as site

#: The newest format that users may have. Raise it with each release that brings a new one.
RELEASED_FORMAT = 1
COPY = "fingerprint.txt"  # in a fixture: the fingerprint of the code that wrote it

#: JSON with a declared type. This reaches the fields that the stored site happens not to use.
DECLARED = {
    "log/event": Entry,
    "log/command": commands.Command | commands.ModelDecision | commands.CoalitionChange,
    "log/grouping": records.ChangeRecord | records.SnapshotRecord | records.ChainLink,
    "type/incident": Incident,
    "type/storm": Storm,
    "type/forecaster": Standing,
    "type/action": Action,
    "type/lesson": Lesson,
    "type/judgement": Judgement,
    "type/recent_gap": RecentGap,
    "type/neighbourhood": typing.NamedTuple("Row", typing.get_type_hints(Neighbourhood).items()),
    "type/agent": AgentState,
    "type/signals": DeriverState,
    "type/sparkplug_node": Node,
    "log/sample": Sample,
}


def file_of(stored_format):
    return site.FORMATS / f"{stored_format}.txt"


def require_unreleased(stored_format):
    if stored_format <= RELEASED_FORMAT:
        sys.exit(f"Format {stored_format} is released. Begin a new one: see `state.migrations`.")


def backup_states(folder):
    """The format of a stored site's backup, and each service's state just as it was written."""
    manifest, states = verified_manifest(folder / "backup"), {}
    for shard_id, shard in manifest["shards"].items():
        state = read_state(state_file(folder / "backup", shard_id), shard["parts"])
        states[state_kind(shard_id)] = state
    return manifest["format"], states


def converted_states(folder):
    stored_format, states = backup_states(folder)
    return {kind: migrate(kind, state, stored_format) for kind, state in states.items()}


def settings_of(folder):
    (folder / "collective.toml").write_text(site.config(folder))
    return Settings.load(folder / "collective.toml")


def saved_again(states, settings):
    """What today's cores save after they have loaded these states."""

    def with_hook(core_type, hook_type, state):
        core = core_type(settings, state)
        return core.save() | hook_type(core, 0, state).save()

    saved = {
        "sensor": {},
        "predictor": with_hook(Predictor, PeerPredictorHook, states["predictor"]),
        "comparator": with_hook(Comparator, PeerComparatorHook, states["comparator"]),
        "learner": Learner(settings, states["learner"]).save(),
        "focus": Focus(settings, states["focus"]).save(),
        "peers": open_agent(settings, states["peers"]).save(),
    }
    for kind, state in states.items():
        saved[kind] |= {name: part for name, part in state.items() if name.startswith("runtime/")}
    return saved


def state_lines(states):
    lines = set()
    for kind, state in states.items():
        for name, part in state.items():
            path = f"{kind}/{re.sub(r'/[0-9]+$', '/*', name)}"
            if isinstance(part, np.ndarray):
                lines.update(_dtype_lines(path, part.dtype))
            elif name != "totals":  # counters, each of which may be absent
                lines.update(_json_lines(path, orjson.loads(part)))
    return lines


def current_lines(folder):
    """The fingerprint, given the oldest stored site."""
    lines = state_lines(saved_again(converted_states(folder), settings_of(folder)))
    for path, hint in DECLARED.items():
        lines.update(_type_lines(path, hint))
    # These are stored as bare bytes, so the place of each field counts too.
    for path, dtype in {
        "log/frame/forecast": FORECAST,
        "log/frame/columns": np.dtype(list(COLUMNS.items())),
        "sensor/siblings/member": MEMBER,
        "log/history/series": history_codec._SERIES,
        "log/model": Predictor(Settings()).table.sparse["model"].records.dtype,
    }.items():
        lines.update(f"{path}.{name}: {kind} at {at}" for name, (kind, at) in dtype.fields.items())
    lines.update(f"log/frame/row_kind.{kind.name}: {kind.value}" for kind in RowKind)
    lines.add(f"log/frame/header: {HEADER.format}")
    lines.add(f"log/history/header: {history_codec._HEADER.format}")
    return lines


def _dtype_lines(path, dtype):
    base, shape = dtype.subdtype or (dtype, ())
    path += "".join(f"[{length}]" for length in shape)
    if not base.names:
        yield f"{path}: {base}"
    for name in base.names or ():
        yield from _dtype_lines(f"{path}.{name}", base[name])


def _json_lines(path, value):
    """Keys that are data become `*`, and so do the places of a list whose items are alike."""
    yield f"{path}: {_json_type(value)}"
    if isinstance(value, dict):
        for key, item in value.items():
            is_field = re.fullmatch("[a-z_]+", key)
            yield from _json_lines(f"{path}.{key if is_field else '*'}", item)
    elif isinstance(value, list):
        is_tuple = len(set(map(_json_type, value))) > 1
        for place, item in enumerate(value):
            yield from _json_lines(f"{path}.{place if is_tuple else '*'}", item)


def _json_type(value):
    return "number" if type(value) in (int, float) else type(value).__name__


def _type_lines(path, hint):
    """The names of classes are left out, because they are not stored."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        for each in arguments:
            yield from _type_lines(path + tag_of(each), each)
    elif origin is typing.Literal:
        yield from (f"{path}: {getattr(each, 'value', each)!r}" for each in arguments)
    elif origin is typing.Annotated:
        yield from _type_lines(path, arguments[0])
    elif origin is tuple and ... not in arguments:
        for place, each in enumerate(arguments):
            yield from _type_lines(f"{path}.{place}", each)
    elif arguments:
        yield from _type_lines(f"{path}.*", arguments[-1 if origin is dict else 0])
    elif isinstance(hint, enum.EnumType):
        yield from (f"{path}: {each.value!r}" for each in hint)
    elif fields := fields_of(hint):
        for place, (name, each) in enumerate(fields.items()):
            key = f"{place}({name})" if hasattr(hint, "_fields") else name
            yield from _type_lines(f"{path}.{key}", each)
    else:
        yield f"{path}: {hint.__name__}"


def fields_of(hint):
    if isinstance(hint, type) and issubclass(hint, pydantic.BaseModel):
        return {name: field.annotation for name, field in hint.model_fields.items()}
    is_record = is_typeddict(hint) or dataclasses.is_dataclass(hint) or hasattr(hint, "_fields")
    return typing.get_type_hints(hint) if is_record else {}


def tag_of(hint):
    """What tells one member of a union from the others, such as `[gap]`."""
    for field in fields_of(hint).values():
        if typing.get_origin(field) is typing.Literal:
            return f"[{typing.get_args(field)[0]}]"
    return ""


def main():
    require_unreleased(STATE_FORMAT)
    with tempfile.TemporaryDirectory() as scratch:
        lines = current_lines(site.unpack_site(1, Path(scratch)))
    file_of(STATE_FORMAT).write_text("".join(f"{line}\n" for line in sorted(lines)))


if __name__ == "__main__":
    main()
