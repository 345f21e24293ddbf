"""A backup on disk: a file per shard and per stream, and a manifest of their digests.

The manifest is written last, so a folder without one is not a backup.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

import cramjam
import numpy as np

from collective_ai.runtime.arrays import State
from collective_ai.runtime.state.codec import decode_part, encode_part
from collective_ai.runtime.state.migrations import STATE_FORMAT, check_format

MANIFEST = "manifest.json"


class BackupError(Exception):
    """The message says what is wrong, and what to do."""


def state_file(folder: Path, shard_id: str) -> Path:
    return folder / f"{shard_id}.state.zst"


def stream_file(folder: Path, stream: str) -> Path:
    return folder / f"{stream}.tar.s2"


def write_state(path: Path, state: State) -> dict[str, Any]:
    """Returns the layout of each part, for the manifest."""
    layouts = {}
    with path.open("wb") as file:
        for name, part in state.items():
            layout, data = encode_part(part)
            layouts[name] = layout | {"stored": file.write(cramjam.zstd.compress(data.data, 1))}
    return layouts


def read_state(path: Path, layouts: dict[str, Any]) -> State:
    with path.open("rb") as file:
        return {
            name: decode_part(
                layout, np.array(cramjam.zstd.decompress(file.read(layout["stored"])), "u1")
            )
            for name, layout in layouts.items()
        }


def write_manifest(folder: Path, contents: dict[str, Any]) -> None:
    digests = {path.name: _digest(path) for path in sorted(folder.iterdir())}
    manifest = {"format": STATE_FORMAT, **contents, "files": digests}
    (folder / MANIFEST).write_text(json.dumps(manifest | {"sha256": _own_digest(manifest)}) + "\n")


def verified_manifest(folder: Path) -> dict[str, Any]:
    """The manifest, once every file has been found to match it."""
    try:
        manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
        check_format(manifest["format"], f"the backup in {folder}")
        if manifest.pop("sha256") != _own_digest(manifest):
            raise BackupError(f"{folder / MANIFEST} has been altered")
        for name, digest in manifest["files"].items():
            if _digest(folder / name) != digest:
                raise BackupError(f"{folder / name} does not match its digest in the manifest")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BackupError(f"{folder} is not a whole backup: {error}") from error
    return manifest


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _own_digest(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()
