"""The manual's links lead somewhere, and its examples are valid.

tests/external/test_examples.py runs the examples.
"""

import json
import re
import shlex
import tomllib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import typer
import yaml

from collective_ai.runtime.settings import Settings
from collective_services.tools.cli import app
from tests.harness.manual import BLOCK, EXAMPLES, PAGES, examples
from tests.harness.programs import ROOT

# Names that belong to other programs, or to an example.
OTHERS_NAMES = {"allowed_connection_types", "external_labels", "mosquitto_pub", "remote_clientid"}
OTHERS_NAMES |= {"exported_severity", "x_mean"}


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
    for page, _, _, code in examples("toml"):
        values = tomllib.loads(re.sub(r"/run/secrets/[\w/-]+", str(secret), code))
        # A block from another program's file names that file in its first line.
        if not re.match(r"# \w+\.(toml|conf)\n", code):
            print(page)
            Settings.model_validate(values)


def test_every_json_and_yaml_block_parses():
    assert all(json.loads(each.code) for each in examples("json"))
    assert all(yaml.safe_load(each.code) for each in examples("yaml"))


def test_few_examples_are_left_unrun():
    assert sum(text.count("```") for text in PAGES.values()) == 2 * len(EXAMPLES)
    for each in EXAMPLES:
        has_command = re.search(r"^(\$ )?(collective|python|make|curl|docker) ", each.code, re.M)
        assert each.language == "sh" or not has_command, each
    unrun = Counter(each.needs for each in EXAMPLES if each.needs)
    assert unrun == {"install": 2, "docker": 4, "kubernetes": 1, "peers": 2, "data": 5}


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


def test_every_name_and_path_in_the_manual_is_in_the_project():
    folders = "shared", "services", "deploy", "benchmarks", "examples"
    files = [each for folder in folders for each in (ROOT / folder).rglob("*") if each.is_file()]
    files = [each for each in files if each.suffix not in (".pyc", ".nbi", ".nbc")]
    source = " ".join(f"{each} {each.read_text('utf-8')}" for each in files)
    known = set(re.findall(r"\w+", source))
    prose = " ".join(BLOCK.sub("", text) for page, text in PAGES.items() if page.parent != ROOT)
    names = re.findall(r"`([a-z]+(?:_[a-z0-9]+)+)`", prose)
    # A metric is declared with its prefix, and without `_total`.
    stems = {name.removeprefix("collective_").removesuffix("_total") for name in names}
    assert {stem for stem in stems if not {stem, f"collective_{stem}"} & known} <= OTHERS_NAMES
    for path in re.findall(r"`(\w[\w/]*/\w+\.(?:py|js|yml|conf|toml))`", prose):
        assert path in source or (ROOT / path).exists(), path


def parse(command, words):
    """Follows `words` down to a command, and raises if it does not know one of them."""
    context = command.context_class(command, **command.context_settings)
    _, rest, _ = command.make_parser(context).parse_args(words)
    if rest:
        assert rest[0] in getattr(command, "commands", ()), f"{command.name} has no {rest[0]}"
        parse(command.commands[rest[0]], rest[1:])


def test_every_command_line_parses():
    command = typer.main.get_command(app)
    for page, _, _, code in examples("sh"):
        for line in re.findall(r"^collective ([^>\n]*)", code, re.M):
            print(page, line)
            parse(command, shlex.split(line, comments=True))
