"""The manual's links resolve, and its reference pages name what the code has: no less, and no more."""

import ast
import inspect
import re
import tomllib
from importlib import import_module
from pkgutil import resolve_name
from typing import get_args

import pytest
from manual_pages import PAGES, ROOT, Page, first_cells

import probot_lib as pb
from probot_lib import pairings
from probot_lib.cli.app import COMMANDS, app
from probot_lib.pipeline.study import Study
from probot_lib.profiles.settings import ProfileSettings
from probot_lib.settings import ModelSettings
from probot_lib.simulators.catalogue import examples
from probot_lib.simulators.priors import FAMILIES

OWNERS = {"pb": pb, "model": pb.Model, "pair": pb.Pair, "pred": pb.Prediction, "report": pb.Report}
SPANS = [span for page in PAGES.values() for span in page.code_spans]


def keys(text):
    return {name for row in first_cells(text) for name in row}


def broken_links(page):
    for link in page.links:
        if not link.startswith("https://"):
            file, _, anchor = link.partition("#")
            target = page.path.parent / file if file else page.path
            if not target.exists() or (anchor and anchor not in Page(target).anchors):
                yield link


@pytest.mark.parametrize("name", PAGES)
def test_links_resolve(name):
    assert not list(broken_links(PAGES[name]))


def test_a_broken_link_is_noticed(tmp_path):
    (tmp_path / "a.md").write_text("# `[A]` b\n\n[1](#a-b) [2](a.md#c) ![3](b.png)\n\n```sh\n# c\n```\n")
    assert list(broken_links(Page(tmp_path / "a.md"))) == ["a.md#c", "b.png"]


def test_the_readme_lists_every_page():
    assert {f"docs/{path.name}" for path in ROOT.glob("docs/*.md")} <= set(PAGES["README"].links)


def test_the_paths_that_the_manual_and_the_source_cite_exist():
    sources = [path for top in ("probot_lib", "flows", "tasks") for path in (ROOT / top).rglob("*.py")]
    cited = {page for path in sources for page in re.findall(r"docs/[\w-]+\.md", path.read_text())}
    tops = "probot_lib|flows|tasks|tests|benchmarks|docs"
    cited |= {path for span in SPANS for path in re.findall(rf"(?<![\w/])(?:{tops})/[\w./]*", span)}
    assert cited and not [path for path in cited if not (ROOT / path).exists()]


def test_every_public_name_is_in_the_python_reference():
    assert set(re.findall(r"`pb\.(\w+)", PAGES["python"].text)) == set(pb.__all__)


def test_the_calls_and_attributes_in_the_text_exist():
    for span in SPANS:
        if span.startswith("probot_lib."):
            resolve_name(span)
        if not (named := re.match(rf"({'|'.join(OWNERS)})\.(\w+)", span)):
            continue
        owner, name = OWNERS[named[1]], named[2]
        if named[1] == "model" and name in {*ModelSettings.model_fields, "probot"}:
            continue  # a study's key, or a file
        if span in ("report.html", "pair.zip", "pair.json"):
            continue
        assert hasattr(owner, name) or name in getattr(owner, "__dataclass_fields__", ()), span
        if re.fullmatch(r"[\w.]+\(.*\)", span) and ")." not in span:
            parameters = inspect.signature(getattr(owner, name)).parameters
            known = {*parameters, *(ModelSettings.model_fields if "settings" in parameters else ())}
            call = ast.parse(re.sub(r"(, )?…", "", span), mode="eval").body
            assert {keyword.arg for keyword in call.keywords} <= known, span


def test_the_study_reference_has_the_top_level_and_every_prior():
    assert keys(PAGES["studies"].section("Top level")) == set(Study.model_fields)
    assert keys(PAGES["studies"].section("`[prior]`")) == set(FAMILIES)


@pytest.mark.parametrize(
    "table", ["simulator", "table", "observed", "columns", "calibration", "diagnostics", "compute"]
)
def test_the_study_reference_has_every_key_of_a_table(table):
    kind = Study.model_fields[table].annotation
    fields = next(iter(get_args(kind)), kind).model_fields
    assert keys(PAGES["studies"].section(f"`[{table}]`")) == set(fields)


def test_every_model_setting_and_method_is_listed():
    methods = [*get_args(pairings.HeadName), *get_args(pairings.LossName), *get_args(pairings.EpistemicName)]
    assert {*ModelSettings.model_fields, *(f'"{name}"' for name in methods)} <= keys(PAGES["models"].text)
    assert keys(PAGES["profiles"].section("Settings")) == set(ProfileSettings.model_fields)


def test_every_example_is_listed():
    assert keys(PAGES["your-simulator"].section("Examples")) == set(examples())


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_and_option_is_in_the_manual(command):
    assert f"probot {command}" in keys(PAGES["running"].text)
    told = set(re.findall(r"--[\w-]+", " ".join(page.text for page in PAGES.values())))
    arguments = app[command].assemble_argument_collection()
    options = {name for each in arguments if not each.is_positional_only() for name in each.parameter.name}
    assert not {name for name in options if name.startswith("--")} - told - {"--folder"}  # `init FOLDER`


def test_the_layers_are_those_of_the_contract():
    layers = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"][0]
    assert list(map(" | ".join, first_cells(PAGES["architecture"].section("Layers")))) == layers["layers"]


@pytest.mark.parametrize(
    ("what", "module", "constant"),
    [
        ("Model", "models.file", "FORMAT"),
        ("Pair", "inference.file", "FORMAT"),
        ("Profile", "profiles.file", "FORMAT"),
        ("Simulations", "pipeline.simulation", "SHARD_FORMAT"),
        ("Run record", "pipeline.record", "FORMAT"),
    ],
)
def test_the_format_versions_are_the_code_s(what, module, constant):
    (stated,) = re.findall(rf"^\| \[{what}\]\S+ \| (\d+) \|", PAGES["formats"].text, re.MULTILINE)
    assert stated == str(getattr(import_module(f"probot_lib.{module}"), constant))
