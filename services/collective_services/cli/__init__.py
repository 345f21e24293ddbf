"""The `collective` command."""

import importlib
import os
import pkgutil
import sys

import typer

from collective_services.cli import commands

app = typer.Typer(
    name="collective",
    help="Predict every stream, rank the gaps between prediction and reality, and learn from them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)


def main() -> None:
    # Matrices here are tiny; a BLAS thread pool would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    app(sys.argv[1:], "collective")
