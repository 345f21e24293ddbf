"""What tests and benchmarks share lives in tests/harness, so that a test file is free to change."""

import ast
import importlib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def imported_files(path):
    """The files of this repository's tests and benchmarks that a file imports."""
    modules = []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            modules += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    files = (ROOT / f"{module.replace('.', '/')}.py" for module in modules)
    return [file for file in files if file.is_file()]


def may_import(path, imported):
    if any(imported.is_relative_to(ROOT / shared) for shared in ("tests/harness", "examples")):
        return True
    if path.is_relative_to(ROOT / "benchmarks"):
        return imported.is_relative_to(ROOT / "benchmarks")
    return path.is_relative_to(imported.parent) and not imported.name.startswith("test_")


def test_only_the_harness_is_shared_between_folders():
    paths = [*ROOT.glob("tests/**/*.py"), *ROOT.glob("benchmarks/**/*.py")]
    imports = [(path, imported) for path in paths for imported in imported_files(path)]
    assert imports
    assert [pair for pair in imports if not may_import(*pair)] == []


def test_every_benchmark_imports():
    """Benchmarks run seldom, so a rename could break one unnoticed."""
    paths = [path.relative_to(ROOT).with_suffix("") for path in ROOT.glob("benchmarks/**/*.py")]
    assert paths
    for path in paths:
        if path.name != "alternative":  # It needs FastStream and River.
            importlib.import_module(".".join(path.parts))
