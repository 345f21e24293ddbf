"""Edits the settings file for a command, and keeps its comments and layout."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from collective_services.tools.cli.options import fail, load_settings

if TYPE_CHECKING:
    from tomlkit import TOMLDocument

DEFAULT_FILE = Path("collective.toml")
File = Annotated[
    Path,
    typer.Option(
        "--config", metavar="FILE", envvar="COLLECTIVE_CONFIG", help="The TOML file of settings."
    ),
]


@contextmanager
def editing(
    file: Path, before_writing: Callable[[], object] = lambda: None
) -> Iterator["TOMLDocument"]:
    """The edit is written only if it gives valid settings.

    The file is written in place, since a container that mounts it would not see a new one.
    """
    import tempfile

    import tomlkit

    try:
        document = tomlkit.parse(file.read_text("utf-8-sig") if file.exists() else "")
        yield document
        with tempfile.TemporaryDirectory() as folder:
            trial = Path(folder, file.name)
            trial.write_text(document.as_string(), "utf-8")
            load_settings(trial)
        before_writing()
        file.write_text(document.as_string(), "utf-8")
    except (OSError, ValueError, tomlkit.exceptions.TOMLKitError) as error:
        fail(f"cannot edit {file}: {error}")
