"""Each series' model versions: what was proposed, where it came from, and what became of it."""

import base64
from collections.abc import Callable
from typing import Any, Literal, TypeAlias, TypedDict

import cramjam
import orjson

from collective_ai.families import Model
from collective_ai.runtime.protocol.commands import ModelDecision, ProposeModel, RollBack
from collective_ai.runtime.state.table import SeriesTable
from collective_ai.runtime.times import iso
from collective_services.learner.refit.refitter import ScoredModel, period_of

VERSIONS_KEPT = 10

Origin: TypeAlias = dict[str, Any]


class Version(TypedDict):
    version: int
    state: Literal["proposed", "active", "replaced", "rejected", "rolled_back", "withdrawn"]
    family: str | None
    ts: str  # of the newest reading when it was fitted
    error: float | None
    incumbent_error: float | None
    summary: str | None
    period_seconds: float | None
    origin: Origin | None  # None for a model fitted on the series' own readings


class _VersionNote(TypedDict):
    offered: int
    active: int
    previous: int  # what a rollback restores: the predictor keeps one model behind the active one
    versions: list[Version]
    models: dict[str, str]  # packed, by version; only those that are or may become active


class VersionLog:
    """Kept in the table's notes. The predictor decides, so its notices overrule this log."""

    def __init__(self, table: SeriesTable) -> None:
        self._table = table

    def of(self, name: str) -> list[Version]:
        """Newest first."""
        return self._note(name)["versions"][::-1]

    def active(self, name: str) -> Version | None:
        note = self._note(name)
        return _find(note, note["active"])

    def active_model(self, name: str) -> Model | None:
        note = self._note(name)
        packed = note["models"].get(str(note["active"]))
        return (
            orjson.loads(bytes(cramjam.zstd.decompress(base64.b64decode(packed))))
            if packed
            else None
        )

    def own_model(self, name: str) -> Model | None:
        """The active model, unless it is borrowed."""
        version = self.active(name)
        return self.active_model(name) if version and not version["origin"] else None

    def propose(
        self, name: str, choice: ScoredModel, ts: float, origin: Origin | None
    ) -> ProposeModel:
        note = self._table.notes[name] = self._note(name)
        note["offered"] += 1
        command: ProposeModel = {
            "command": "propose_model",
            "version": note["offered"],
            "family": choice.family,
            "model": choice.model,
            "error": choice.error,
            "incumbent_error": choice.incumbent_error,
            "details": {
                "ts": iso(ts),
                "summary": _summary(choice.model),
                "period_seconds": period_of(choice.model),
                "held_out": choice.held_out,
                "origin": origin,
            },
        }
        packed = cramjam.zstd.compress(orjson.dumps(choice.model), level=1)
        note["models"][str(note["offered"])] = base64.b64encode(packed).decode()
        note["versions"].append(_version(command, ts))
        _prune(note)
        return command

    def record(self, name: str, notice: ModelDecision, ts: float) -> Version:
        """Returns the version that the notice is about."""
        note = self._table.notes[name] = self._note(name)
        if not (version := _find(note, notice["version"])):
            # It was proposed after the checkpoint from which this learner started.
            note["versions"].append(version := _version(notice, ts))
        note["offered"] = max(note["offered"], notice["version"])
        if notice["decision"] == "adopted":
            _deactivate(note)
            note["previous"] = note["active"]
        elif notice["decision"] == "rejected":
            version["state"] = "rejected"
        else:
            version["state"] = "withdrawn" if version["state"] == "withdrawn" else "rolled_back"
            note["previous"] = 0
        note["active"] = notice["active_version"]
        if (active := _find(note, note["active"])) and active["state"] != "withdrawn":
            active["state"] = "active"
        _prune(note)
        return version

    def forget(self, name: str) -> None:
        """The series changed its unit, and the predictor dropped its models."""
        note = self._note(name)
        _deactivate(note)
        note["active"] = note["previous"] = 0
        _prune(note)

    def withdraw(self, is_withdrawn: Callable[[Origin], bool]) -> list[tuple[str, RollBack]]:
        """The commands, in order, that take every series off models of such an origin."""
        commands: list[tuple[str, RollBack]] = []
        for name, note in self._table.notes.items():
            if "versions" not in note:
                continue
            for number in (note["offered"], note["active"], note["previous"]):
                version = _find(note, number)
                command: RollBack = {"command": "roll_back", "version": number}
                if version and version["origin"] and is_withdrawn(version["origin"]):
                    version["state"] = "withdrawn"
                    commands += [(name, command)] * ((name, command) not in commands[-2:])
        return commands

    def kept_note(self, name: str) -> Any:
        """The series' note, to which others may add keys of their own."""
        return self._table.notes.setdefault(name, self._note(name))

    def _note(self, name: str) -> _VersionNote:
        empty: _VersionNote = {
            "offered": 0,
            "active": 0,
            "previous": 0,
            "versions": [],
            "models": {},
        }
        note: _VersionNote = self._table.notes.get(name, empty)
        return note


def _find(note: _VersionNote, number: int) -> Version | None:
    return next((version for version in note["versions"] if version["version"] == number), None)


def _deactivate(note: _VersionNote) -> None:
    if (active := _find(note, note["active"])) and active["state"] == "active":
        active["state"] = "replaced"


def _prune(note: _VersionNote) -> None:
    needed = {note["active"], note["previous"], note["offered"]}
    note["models"] = {key: model for key, model in note["models"].items() if int(key) in needed}
    old, recent = note["versions"][:-VERSIONS_KEPT], note["versions"][-VERSIONS_KEPT:]
    note["versions"] = [version for version in old if version["version"] in needed] + recent


def _version(source: ProposeModel | ModelDecision, ts: float) -> Version:
    details = source.get("details", {})
    return {
        "version": source["version"],
        "state": "proposed",
        "family": source["family"],
        "ts": details.get("ts") or iso(ts),
        "error": source["error"],
        "incumbent_error": source["incumbent_error"],
        "summary": details.get("summary"),
        "period_seconds": details.get("period_seconds"),
        "origin": details.get("origin"),
    }


def _summary(model: Model) -> str:
    if not (period := period_of(model)):
        return "a longer memory of recent readings" if model else "no learned pattern"
    for unit, seconds in (("d", 86400), ("h", 3600), ("min", 60)):
        if period % seconds == 0 or period >= 10 * seconds:
            return f"a cycle of {period / seconds:.4g} {unit}"
    return f"a cycle of {period:.4g} s"
