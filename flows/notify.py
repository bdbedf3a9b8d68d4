"""Send open incidents, and the failures of a nightly run."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
from polars import col

from scorewatch.configs.errors import ConfigError, HistoryError, ScorewatchError
from scorewatch.configs.schema import Config
from scorewatch.flows.judge import KIND, OPEN
from scorewatch.flows.targets import Target, Tone, targets
from scorewatch.warehouse.history import History
from scorewatch.warehouse.tables import conform, schema

DELIVERIES = schema((pl.String, " ".join(["target", *KIND])), (pl.Date, "opened latest"), (pl.Boolean, "ongoing"))
"""What each target has had: the windows that an incident was seen to span, and whether it was open at the last run."""
IN_FULL, IN_BRIEF = 6, 20
LONGEST_FAILURE = 1_000


def notify(config: Config, history: History, monitors: list[str]) -> list[str]:
    """Send these monitors' undelivered open incidents. Returns a message for each delivery that failed."""
    failures: list[str] = []
    usable: dict[str, Target] = {}
    for target in targets(config):
        with _noting(failures):  # a variable that is not set shows on the first night, and not with the first alert
            usable.setdefault(target.url, target)
    for name in monitors if usable else []:
        incidents = history.read_state(name, "open", OPEN).with_row_index("incident")
        deliveries = _follow(history, name, incidents)
        for target in usable.values() if len(incidents) else []:
            had = _overlapping(deliveries.filter(target=target.fingerprint), incidents)
            due = incidents.join(had, on="incident", how="anti", maintain_order="left")
            if len(due):
                with _noting(failures):
                    target.send(*_message(name, due))
                    sent = conform(due.with_columns(target=pl.lit(target.fingerprint), ongoing=True), DELIVERIES)
                    deliveries = pl.concat([deliveries, sent])
                    _save(history, name, deliveries)
    return failures


def notify_failure(config: Config, failures: list[str]) -> list[str]:
    """Say that a nightly run failed. Returns a message for each delivery that failed."""
    lines = [failure[:LONGEST_FAILURE] for failure in failures[:IN_BRIEF]]
    body = "\n\n".join([f"The nightly run of {config.path} failed.", *lines])
    return _broadcast(targets(config), "scorewatch: the nightly run failed", body, "failure")


def send_trial(config: Config) -> int:
    """Send a trial message to every target. Returns how many there are."""
    if not config.notify:
        raise ConfigError(f'{config.path.name} has no targets. Add some at its top, as in notify = ["${{SLACK_URL}}"].')
    body = f"This is a test. Alerts for {', '.join(config.monitors)} will arrive here."
    if failures := _broadcast(targets(config), "scorewatch: a test message", body, "info"):
        raise ScorewatchError("\n".join(failures))
    return len(config.notify)


def _broadcast(to: list[Target], title: str, body: str, tone: Tone) -> list[str]:
    failures: list[str] = []
    for target in to:
        with _noting(failures):
            target.send(title, body, tone)
    return failures


@contextmanager
def _noting(failures: list[str]) -> Iterator[None]:
    """One target's failure must not stop the others."""
    try:
        yield
    except HistoryError:
        raise
    except ScorewatchError as error:
        failures.append(str(error))


def _follow(history: History, name: str, incidents: pl.DataFrame) -> pl.DataFrame:
    """Stretch each delivery over the open incident that continues it, and end the others."""
    stored = history.read_state(name, "deliveries", DELIVERIES)
    if stored.is_empty():
        return stored
    deliveries = stored.with_row_index("delivery")
    # An incident that closed since the last run, perhaps on a night that was missed, is not continued by a later one.
    closings = history.read("alerts", name, [*KIND, "closed"]).join(deliveries, on=KIND)
    ended = closings.filter(col("closed") > col("opened"))["delivery"].implode()
    deliveries = deliveries.with_columns(col("ongoing") & ~col("delivery").is_in(ended))
    reached = _overlapping(deliveries, incidents).group_by("delivery").agg(col("latest_now").max())
    deliveries = deliveries.join(reached, on="delivery", how="left", maintain_order="left").with_columns(
        latest=pl.max_horizontal("latest", "latest_now"), ongoing=col("latest_now").is_not_null()
    )
    deliveries = conform(deliveries, DELIVERIES)
    if not deliveries.equals(stored):
        _save(history, name, deliveries)
    return deliveries


def _overlapping(deliveries: pl.DataFrame, incidents: pl.DataFrame) -> pl.DataFrame:
    pairs = deliveries.join(incidents, on=KIND, suffix="_now")
    return pairs.filter(col("ongoing") | (col("opened_now") <= col("latest")))


def _save(history: History, name: str, deliveries: pl.DataFrame) -> None:
    with history.transaction() as change:
        history.write_state(change, name, "deliveries", deliveries)


def _message(name: str, due: pl.DataFrame) -> tuple[str, str, Tone]:
    """One message for the monitor, since a single cause often trips several rules, grains and models."""
    is_critical = col("severity") == "critical"
    texts = due.sort(~is_critical, "opened", maintain_order=True)["message"]
    parts = [*texts[:IN_FULL], *(text.splitlines()[0] for text in texts[IN_FULL:IN_BRIEF])]
    if len(texts) > IN_BRIEF:
        parts.append(f"And {len(texts) - IN_BRIEF:,} more. List them with `scorewatch alerts --open`.")
    critical = due.select(is_critical.any()).item()
    metrics = ", ".join(due["metric"].unique(maintain_order=True))
    title = f"scorewatch: {'critical alert' if critical else 'alert'} on {name} ({metrics})"
    return title, "\n\n".join(parts), "failure" if critical else "warning"
