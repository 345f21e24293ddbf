"""A setting that is accepted and then ignored misleads whoever sets it."""

import ast
import re
from pathlib import Path
from typing import get_args

from pydantic import BaseModel

from collective_ai.runtime.settings import Settings

ROOT = Path(__file__).parents[3]


def sections(annotation=Settings):
    """Every model that the settings hold, at any depth."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
        inner = [field.annotation for field in annotation.model_fields.values()]
    else:
        inner = get_args(annotation)
    for each in inner:
        yield from sections(each)


# An expression is taken for settings if its text, or its variable's origin, matches this.
IS_SETTINGS = re.compile(r"[sS]ettings|rules\.of\(|OffWhen|off_when|KnownPeer|FieldPaths")


def origins(function):
    """The text of each variable's annotation, value or iterable."""
    for node in ast.walk(function):
        match node:
            case (
                ast.arg(arg=name, annotation=ast.expr() as origin)
                | ast.AnnAssign(target=ast.Name(name), annotation=origin)
                | ast.Assign(targets=[ast.Name(name)], value=origin)
                | ast.NamedExpr(target=ast.Name(name), value=origin)
                | ast.For(target=ast.Name(name), iter=origin)
                | ast.comprehension(target=ast.Name(name), iter=origin)
            ):
                yield name, ast.unparse(origin)
            case (
                ast.Assign(targets=[ast.Tuple(names)], value=origin)
                | ast.For(target=ast.Tuple(names), iter=origin)
            ):
                yield from ((ast.unparse(name), ast.unparse(origin)) for name in names)


def settings_read(source, defines_settings=False):
    """The attributes that functions read from settings. Validating one is not a use."""
    for function in ast.walk(ast.parse(source)):
        if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        if any("validator" in ast.unparse(each) for each in function.decorator_list):
            continue
        names = {name for name, origin in origins(function) if IS_SETTINGS.search(origin)}
        names |= {"self"} if defines_settings else set()
        for node in ast.walk(function):
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
                owner = ast.unparse(node.value)
                if IS_SETTINGS.search(owner) or re.split(r"\W", owner)[0] in names:
                    yield node.attr


def test_every_setting_is_read():
    paths = [*ROOT.glob("shared/**/*.py"), *ROOT.glob("services/**/*.py")]
    read = {
        name
        for path in paths
        for name in settings_read(path.read_text(), defines_settings=path.parent.name == "settings")
    }
    unread = {
        f"{section.__name__}.{name}"
        for section in sections()
        for name in section.model_fields
        if name not in read
    }
    assert not unread


def test_an_attribute_of_something_else_does_not_count():
    source = "def judge(gap, room: RoomSettings): return gap.kind, room.direction"
    assert list(settings_read(source)) == ["direction"]
