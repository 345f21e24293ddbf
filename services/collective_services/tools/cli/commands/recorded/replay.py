"""`collective replay`."""

from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import typer

from collective_services.tools.cli.inputs import Files, Inputs, with_input_options
from collective_services.tools.cli.options import (
    Config,
    Json,
    NoRefit,
    fail,
    load_settings,
    print_json,
)
from collective_services.tools.replay.options import FileOptions, PrometheusOptions

app = typer.Typer()


@app.command()
@with_input_options
def replay(
    files: Files = None,
    *,
    gaps: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Write each gap, as JSON Lines.")
    ] = None,
    incidents: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Write each incident, as JSON Lines.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Write an HTML report with plots.")
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Known faults, for precision and recall.")
    ] = None,
    verdicts: Annotated[
        bool, typer.Option("--verdicts", help="Judge each page by --labels, as an operator would.")
    ] = False,
    config: Config = None,
    no_refit: NoRefit = False,
    as_json: Json = False,
    file_options: FileOptions,
    prometheus: PrometheusOptions,
) -> None:
    """Run the whole loop on recorded data, with no server, and report what it would have said.

    Each file is the room replay/<file stem>, and starts from fresh state.
    """
    from collective_ai.runtime.names import room_segment
    from collective_services.tools.local.compiling import compiling_ahead
    from collective_services.tools.replay.backtest import (
        Backtest,
        Outputs,
        ReplayResult,
        figures_of,
    )
    from collective_services.tools.replay.files.tables import stem_of
    from collective_services.tools.replay.labels import read_labels
    from collective_services.tools.replay.recording import Recording, RecordingError

    if verdicts and not labels:
        fail("--verdicts needs --labels FILE, which says which pages are real")
    settings = load_settings(config, no_refit)
    inputs = Inputs(files or [], file_options, prometheus, settings)
    labels_in = cache(lambda zone: read_labels(labels, zone) if labels else {})
    try:
        labels_in(file_options.timezone or "UTC")
    except RecordingError as error:
        fail(str(error))
    results: list[ReplayResult] = []

    def run(recording: Recording) -> None:
        # Whoever labels a file copies its times, so they are read in the same zone.
        zone = file_options.timezone or recording.zone
        known = labels_in(settings.rooms_for(recording.room).timezone if zone is None else zone)
        if labels and recording.name not in known:
            recording.notes.append(f"{labels} has no labels for {recording.name!r}")
        own_labels = known.get(recording.name)
        backtest = Backtest(settings, recording, outputs, own_labels, bool(report), verdicts)
        results.append(backtest.run())

    # The predictor's kernels are needed first, so this process compiles those.
    with ExitStack() as stack, compiling_ahead("comparator", "learner"):
        protected = [*(files or []), labels, config]
        *streams, page = _open_outputs(stack, [gaps, incidents, report], protected)
        outputs = Outputs(*streams)
        inputs.each(lambda path: f"replay/{room_segment(stem_of(path))}" if path else "", run)
        if page and results:
            from collective_services.tools.replay.report import render

            page.write(render(results).encode())
    if results:
        (print_json if as_json else _print)(figures_of(results))
    raise typer.Exit(1 if inputs.failures else 0)


def _open_outputs(
    stack: ExitStack, paths: list[Path | None], protected: list[Path | None]
) -> list[BinaryIO | None]:
    """The outputs are opened first, so that a bad path costs no work, and never over an input."""
    taken = {path.resolve() for path in protected if path}
    for path in filter(None, paths):
        if path.resolve() in taken and not path.is_char_device():
            fail(f"{path} is named twice, and writing to it would destroy what it holds")
        taken.add(path.resolve())
    try:
        return [stack.enter_context(path.open("wb")) if path else None for path in paths]
    except OSError as error:
        fail(f"cannot write to {error.filename}: {error.strerror}")


def _print(figures: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    from collective_services.tools.replay import summary

    console = Console(markup=False, highlight=False, emoji=False)
    if len(rows := summary.table(figures)) > 1:
        first, *rest = rows[0]
        numbers = (Column(title, justify="right", no_wrap=True) for title in rest)
        table = Table(Column(first, overflow="fold"), *numbers, box=None, pad_edge=False)
        for row in rows:
            table.add_row(*row.values())
        console.print(table, "")
    for title, text in summary.headline(figures):
        console.print(f"{title:<17}{text}", soft_wrap=True)
