"""What `replay` and `publish` share: the options that describe their input, and reading it."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from collective_services.tools.cli.options import fail
from collective_services.tools.replay.options import FileOptions, PrometheusOptions

if TYPE_CHECKING:
    from collective_ai.runtime.settings import Settings
    from collective_services.tools.replay.recording import Recording

_PANELS: dict[Any, str] = {FileOptions: "Reading files", PrometheusOptions: "Reading Prometheus"}

Files = Annotated[
    list[Path] | None,
    typer.Argument(metavar="FILE", help="CSV, TSV, JSON, Parquet or a workbook, gzipped or not."),
]


def with_input_options(command: Callable[..., None]) -> Callable[..., None]:
    """Offer each field of a `FileOptions` or `PrometheusOptions` parameter as an option."""
    parameters = inspect.signature(command).parameters
    groups = {name: p.annotation for name, p in parameters.items() if p.annotation in _PANELS}

    @functools.wraps(command)
    def gathered(**given: Any) -> None:
        for name, group in groups.items():
            values = {field.name: given.pop(field.name) for field in dataclasses.fields(group)}
            try:
                given[name] = group(
                    **{
                        key: tuple(v) if isinstance(v, list) else v
                        for key, v in values.items()
                        if v
                    }
                )
            except ValueError as error:
                fail(str(error))
        command(**given)

    offered = [p for name, p in parameters.items() if name not in groups] + [
        _parameter(field, _PANELS[group])
        for group in groups.values()
        for field in dataclasses.fields(group)
    ]
    gathered.__signature__ = inspect.Signature(offered)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in offered}
    return gathered


def _parameter(field: "dataclasses.Field[Any]", panel: str) -> inspect.Parameter:
    repeats = field.default == ()
    flag = "--" + field.name.replace("_", "-")
    option = typer.Option(flag, rich_help_panel=panel, **field.metadata)
    return inspect.Parameter(
        field.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None if repeats else field.default,
        annotation=Annotated[(list[str] | None) if repeats else field.type, option],
    )


class Inputs:
    """Recordings, one at a time, under a progress bar. One that fails does not stop the rest."""

    def __init__(
        self,
        files: Sequence[Path],
        file_options: FileOptions,
        prometheus: PrometheusOptions,
        settings: "Settings",
    ) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        if bool(prometheus.prometheus) != bool(prometheus.query):
            fail("--prometheus and --query go together")
        if not files and not prometheus.prometheus:
            fail("name a FILE, or a server with --prometheus and --query")
        self._files, self._file_options, self._prometheus = files, file_options, prometheus
        self._settings = settings
        self.failures = 0
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.percentage:3.0f}%"),
            TimeElapsedColumn(),
            console=self._console,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("", total=len(files) + bool(prometheus.prometheus))
        self._done = 0

    def each(
        self, room_of: Callable[[Path | None], str], use: Callable[["Recording"], None]
    ) -> None:
        """`room_of` places a file or, given None, the series from Prometheus."""
        from collective_services.tools.replay.files.reader import FileReader

        with self._bar, FileReader(self._settings, self._file_options) as reader:
            for path in self._files:
                with self._reading(str(path)):
                    self._use(str(path), reader.read(path, room_of(path)), use)
            if self._prometheus.prometheus:
                from collective_services.tools.replay.io.prometheus import read_range

                with self._reading("Prometheus"):
                    zone = self._file_options.timezone or "UTC"
                    recording = read_range(self._prometheus, self._settings, room_of(None), zone)
                    self._use("Prometheus", recording, use)

    def _use(self, name: str, recording: "Recording", use: Callable[["Recording"], None]) -> None:
        def with_progress(frames: Iterator[Any]) -> Iterator[Any]:
            for frame in frames:
                yield frame
                self._bar.update(self._task, completed=self._done + recording.share_done(frame))

        self._bar.update(self._task, description=name)
        recording.frames = with_progress(recording.frames)
        use(recording)
        for note in recording.notes:
            self._console.print(f"note: {name}: {note}")

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        from collective_services.tools.replay.recording import RecordingError

        self._bar.update(self._task, description=f"reading {name}", completed=self._done)
        try:
            yield
        except RecordingError as error:
            self.failures += 1
            self._console.print(f"error: {name}: {error}")
        self._done += 1
