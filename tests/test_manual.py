"""The manual and the docstrings keep up with the code."""

import doctest
import re
import tomllib
from importlib import import_module
from pathlib import Path
from typing import get_args

import pytest
from typer.main import get_command

from scorewatch.cli import app
from scorewatch.configs.alerts import RuleName
from scorewatch.configs.schema import Config
from scorewatch.warehouse.tables import TABLES

ROOT = Path(__file__).parents[1]
PAGES = {file: file.read_text(encoding="utf-8") for file in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
WITH_EXAMPLES = [
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removeprefix("src.scorewatch.").removesuffix(".__init__")
    for folder in ("configs", "metrics", "warehouse", "flows", "src/scorewatch")
    for file in sorted((ROOT / folder).rglob("*.py"))
    if ">>> " in file.read_text(encoding="utf-8")
]


def words_as_code(*names):
    """Every word between backticks in these pages of docs/, or in all of them."""
    texts = [text for file, text in PAGES.items() if not names or file.stem in names]
    spans = re.findall(r"`([^`]+)`", re.sub(r"(?s)```.*?```", "", "\n".join(texts)))
    return set(re.findall(r"\w+", " ".join(spans)))


def anchors(page):
    return {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", PAGES[page])
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        file = (page.parent / target).resolve() if target else page
        assert file.exists(), target
        assert not anchor or anchor in anchors(file), f"{target}#{anchor}"


def test_toml_examples_parse():
    blocks = re.findall(r"(?s)```toml\n(.*?)```", "\n".join(PAGES.values()))
    assert blocks
    assert all(map(tomllib.loads, blocks))


def test_every_config_key_is_documented():
    schema = Config.model_json_schema()
    keys = {key for section in [schema, *schema["$defs"].values()] for key in section.get("properties", ())}
    assert keys - words_as_code() == set()


@pytest.mark.parametrize(
    ("page", "names"), [("commands", get_command(app).commands), ("alerts", get_args(RuleName)), ("history", TABLES)]
)
def test_every_command_rule_and_table_is_documented(page, names):
    assert set(names) - words_as_code(page) == set()


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_docstring_examples_run(module):
    failed, attempted = doctest.testmod(import_module(f"scorewatch.{module}"))
    assert (failed, attempted > 0) == (0, True)
