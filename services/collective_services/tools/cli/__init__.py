"""The `collective` command."""

import importlib
import io
import os
import sys
from typing import Annotated

import typer

# Modules of `commands`, in the order of the help, under the heading of each one's commands.
PANELS = {
    "Running": ("run.up", "run.demo", "api.config"),
    "Recorded data": ("recorded.replay", "recorded.publish"),
    "Reading a running system": (
        "api.status",
        "api.focus",
        "api.series",
        "api.export",
        "api.predictors",
        "api.council",
    ),
    "Acting on incidents": ("api.actions", "api.tune", "api.events", "api.alerts"),
    "More": ("api.models", "api.history", "api.peers", "api.users", "run.backup", "run.agents"),
}

app = typer.Typer(
    name="collective",
    help="Predict every stream, rank the gaps between prediction and reality, and learn from them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for panel, modules in PANELS.items():
    for module in modules:
        group = importlib.import_module(f"{__name__}.commands.{module}").app
        for command in (*group.registered_commands, *group.registered_groups):
            command.rich_help_panel = panel
        app.add_typer(group)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(version("collective-ai"))
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the release.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Matrices here are tiny; a BLAS thread pool would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may be beyond the locale's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    app(sys.argv[1:], "collective")
