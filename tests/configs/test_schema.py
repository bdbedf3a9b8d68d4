"""Loading a config, and its JSON Schema."""

import json
import tomllib
from pathlib import Path

import jsonschema
import pytest
from typer.testing import CliRunner

from scorewatch import ConfigError
from scorewatch.cli import app
from scorewatch.configs.load import json_schema, load_config
from tests.project import day, monitor

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"timezone": "Paris"}, "not a time zone"),
        ({"timezone": "right/UTC"}, "name the zone itself"),
        ({"schedule": "nightly"}, "cron line"),
        ({"histroy": "h"}, 'Did you mean "history"'),
        ({"monitors": {}}, "at least 1"),
        ({"monitors": {"a": monitor(), "A": monitor()}}, "differ only in case"),
        ({"churn": monitor(thresholds=[50])}, "score_type"),
        ({"churn": monitor(thresholds=[{"tpo": 0.1}])}, 'Did you mean "top"'),
        ({"churn": monitor(thresholds=[{"top": 10}])}, "less than or equal to 1"),
        ({"churn": monitor(grains=["hour"])}, "'day', 'week' or 'month'"),
        ({"churn": monitor(reference={"start": day(5), "end": day(1)})}, "before the start"),
        ({"churn": monitor({"time": None})}, r'\[monitors.churn.predictions\] needs the key "time"'),
        ({"churn": monitor({"id": None})}, "set `id` under predictions"),
        ({"churn": monitor(outcomes={"label": None})}, "both `time` and `horizon`"),
        ({"churn": monitor(outcomes={"horizon": 30})}, '"30 days"'),
    ],
)
def test_a_bad_config_says_how_to_mend_it(project, settings, message):
    with pytest.raises(ConfigError, match=message) as raised:
        load_config(project.configure(**settings).config)
    assert len(str(raised.value).splitlines()) == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_the_config_as_editors_save_it(project, encoding, line_end):
    text = project.configure(monitor(segments=["région"])).config.read_text(encoding="utf-8")
    project.config.write_bytes(f"# Zürich\n{text}".replace("\n", line_end).encode(encoding))
    assert load_config(project.config).monitors["churn"].segments == ["région"]


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("history = \u201ca\u201d", "curly quotes"),
        (r'history = "C:\data"', "backslash"),
        ("history =\xa0'a'", "no-break"),
    ],
)
def test_slips_in_the_config_are_named(project, line, advice):
    project.config.write_text(f"# mine\n{line}\n", encoding="utf-8")
    with pytest.raises(ConfigError, match=f"line 2.*{advice}"):
        load_config(project.config)


def test_the_published_schema_is_current():
    assert (ROOT / "scorewatch.schema.json").read_text() == json_schema() + "\n", "Run: make schema"


def test_the_schema_takes_the_examples_and_refuses_a_slip():
    validator = jsonschema.Draft202012Validator(
        json.loads(CliRunner().invoke(app, ["schema"], catch_exceptions=False).stdout)
    )
    examples = [tomllib.loads(file.read_text()) for file in (ROOT / "configs").rglob("*.toml")]
    assert examples
    for example in examples:
        validator.validate(json.loads(json.dumps(example, default=str)))
    assert validator.is_valid({"monitors": {"churn": monitor()}})
    assert not validator.is_valid({"monitors": {"churn": monitor({"scor": "p"})}})
