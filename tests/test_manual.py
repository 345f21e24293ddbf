"""The manual's links lead somewhere, and its examples are valid."""

import ast
import re
import shlex
import textwrap
import tomllib
from collections.abc import Iterator
from pathlib import Path

import typer

from collective_ai.runtime.settings import Settings
from collective_services.tools.cli import app

ROOT = Path(__file__).parent.parent
PAGES = {page: page.read_text("utf-8") for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]}
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.S | re.M)


def blocks(*languages: str) -> Iterator[tuple[str, str]]:
    for page, text in PAGES.items():
        for language, code in BLOCK.findall(text):
            if language in languages:
                yield str(page.relative_to(ROOT)), textwrap.dedent(code)


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", PAGES[page]), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def links(page: Path) -> Iterator[tuple[Path, str]]:
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", BLOCK.sub("", PAGES[page])):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_resolves():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_no_page_holds_a_merge_conflict():
    assert not [page.name for page, text in PAGES.items() if "\n<<<<<<< " in text]


def test_the_readme_leads_to_every_page():
    indexes = ROOT / "README.md", ROOT / "docs/sources/README.md"
    assert set(PAGES) - set(indexes) <= {target for index in indexes for target, _ in links(index)}


def test_every_alerting_rule_names_its_section_of_the_runbook():
    rules = (ROOT / "deploy/prometheus/rules.yml").read_text()
    alerts = [name.lower() for name in re.findall(r"- alert: (\w+)", rules)]
    assert re.findall(r"runbook: docs/runbook.md#(\w+)", rules) == alerts
    assert anchors(ROOT / "docs/runbook.md") == {"runbook", *alerts}


def test_every_toml_block_loads_as_settings(tmp_path):
    (secret := tmp_path / "secret").write_text("secret")
    for page, code in blocks("toml"):
        values = tomllib.loads(re.sub(r"/run/secrets/[\w/-]+", str(secret), code))
        # A block from another program's file names that file in its first line.
        if not re.match(r"# \w+\.(toml|conf)\n", code):
            print(page)
            Settings.model_validate(values)


def test_every_python_block_compiles_and_those_that_need_no_server_run():
    for page, code in blocks("python"):
        program = compile(code, page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if code.startswith(("import", "from")) and "connect(" not in code:
            exec(program, {})


def names_in(command) -> Iterator[str]:
    for name, each in getattr(command, "commands", {}).items():
        yield name
        yield from names_in(each)


def test_every_setting_and_command_is_named():
    schema = Settings.model_json_schema()
    settings = {
        key for model in [schema, *schema["$defs"].values()] for key in model.get("properties", ())
    }
    manual = " ".join(
        text for page, text in PAGES.items() if "docs" in page.relative_to(ROOT).parts
    )
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", manual, re.S))
    names = {*settings, *names_in(typer.main.get_command(app))}
    missing = sorted(names - set(re.findall(r"[\w-]+", code)))
    assert not missing


def parse(command, words):
    """Follows `words` down to a command, and raises if it does not know one of them."""
    context = command.context_class(command, **command.context_settings)
    _, rest, _ = command.make_parser(context).parse_args(words)
    if rest:
        assert rest[0] in getattr(command, "commands", ()), f"{command.name} has no {rest[0]}"
        parse(command.commands[rest[0]], rest[1:])


def test_every_command_line_parses():
    command = typer.main.get_command(app)
    for page, code in blocks("sh", "console"):
        for line in re.findall(r"^(?:\$ |\w+=\S+ )?collective ([^>\n]*)", code, re.M):
            print(page, line)
            parse(command, shlex.split(line, comments=True))
