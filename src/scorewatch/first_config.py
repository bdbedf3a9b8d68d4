"""Write a first config."""

import glob
import json
import logging
import os
import re
import tempfile
import tomllib
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel

from scorewatch.configs.descriptions import descriptions
from scorewatch.configs.errors import ConfigError
from scorewatch.configs.load import validated
from scorewatch.configs.schema import Config, Monitor
from scorewatch.configs.secrets import replace_passwords
from scorewatch.configs.sources import Outcomes, Predictions
from scorewatch.flows.propose import Keys, Proposal, Proposer, Question
from scorewatch.warehouse.engine import Engine

log = logging.getLogger(__name__)
PASSWORD_VARIABLES = {"predictions": "DB_PASSWORD", "outcomes": "OUTCOMES_DB_PASSWORD"}


def write_config(path: Path, given: dict[str, str], ask: Callable[[Question], str]) -> Proposal:
    """`given` has the options of `init` by their names. What neither they nor the tables tell is asked."""
    exists = ConfigError(f"{path} is already there, and is never overwritten. Name another file with --config.")
    if os.path.lexists(path):
        raise exists
    with tempfile.TemporaryDirectory(prefix="scorewatch-") as scratch, Engine(Path(scratch)) as engine:
        proposal = Proposer(given, ask, engine).propose()
    for side, keys in (("predictions", proposal.predictions), ("outcomes", proposal.outcomes)):
        if "source" in keys:
            variable = PASSWORD_VARIABLES["predictions" if keys["source"] == given["predictions"] else side]
            keys["source"] = _seen_from(path.parent, _without_password(keys["source"], variable))
    text = _config_text(proposal, given.get("timezone", "UTC"))
    validated(Config, tomllib.loads(text), "The options")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise (
            exists
            if os.path.lexists(path)
            else ConfigError(f"{path}: cannot be written ({error.strerror}). Name another file with --config.")
        ) from None
    return proposal


def _without_password(source: str, variable: str) -> str:
    hidden = replace_passwords(source, f"${{{variable}}}")
    if "://" not in source or hidden == source:
        return source
    log.warning("The config does not hold the password. Export it as %s.", variable)
    return hidden


def _seen_from(folder: Path, source: str) -> str:
    """A config's paths are relative to it, and the options' to where they were typed."""
    if folder.resolve() == Path.cwd().resolve() or source.startswith(("~", "${")):
        return source
    path = re.sub("^(sqlite|duckdb):///", "", source)
    if "://" in path or Path(path).is_absolute():
        return source
    way = os.path.relpath(Path.cwd(), folder.resolve())
    return source.removesuffix(path) + Path(glob.escape(way) if glob.has_magic(path) else way, path).as_posix()


def _config_text(proposal: Proposal, zone: str) -> str:
    monitor = f"monitors.{proposal.name if re.fullmatch('[A-Za-z0-9_-]+', proposal.name) else _toml(proposal.name)}"
    is_rank = "score_type" in proposal.settings
    options: Keys = {
        "segments": proposal.segments or ["region"],
        "grains": ["day", "month"],
        "higher_is_positive": False,
    }
    options |= {} if is_rank else {"thresholds": [0.5]}
    sections = [
        "# Try this config with `scorewatch check`. Remove the # before a key to use it.",
        _section("", Config, {"timezone": zone}, {"notify": ["${SLACK_URL}"]}),
        _section(monitor, Monitor, proposal.settings, options),
        _section(f"{monitor}.predictions", Predictions, proposal.predictions, {"model": "model"}),
    ]
    if proposal.outcomes:
        sections.append(_section(f"{monitor}.outcomes", Outcomes, proposal.outcomes, {"horizon": "30 days"}))
    else:
        outcomes = _section(f"{monitor}.outcomes", Outcomes, {}, {"source": "outcomes.csv", "label": "label"})
        sections.append(f"# Without outcomes, only scores and volume are watched.\n# {outcomes}")
    return "\n\n".join(sections) + "\n"


def _section(title: str, model: type[BaseModel], chosen: Keys, options: Keys) -> str:
    """Each key under its description. Those that are only options are commented out."""
    lines, meanings = [f"[{title}]"] if title else [], descriptions(model)
    for key in model.model_fields:
        if chosen.get(key) or key in options:
            lines += [f"# {line.strip()}" for line in meanings.get(key, "").splitlines()]
            lines.append(f"{key} = {_toml(chosen[key])}" if chosen.get(key) else f"# {key} = {_toml(options[key])}")
    return "\n".join(lines)


def _toml(value: object) -> str:
    """JSON's text, numbers and lists are TOML's too, but for one control character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
