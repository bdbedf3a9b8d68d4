"""Warn of what a run leaves out or finds odd, when that is no reason to stop."""

import datetime as dt
import logging

from polars import col

from scorewatch.configs.errors import suggest
from scorewatch.flows.plan import Planner
from scorewatch.warehouse.catalog import EARLIEST_DAY

log = logging.getLogger(__name__)
FURTHEST_AHEAD = dt.timedelta(days=366)
MOST_STRAYS_SHOWN = 5


def warn(name: str, planner: Planner) -> None:
    for notice in (*_strays(planner), *_unmet(planner)):
        log.warning("%s: %s", name, notice)


def _strays(planner: Planner) -> list[str]:
    catalog, latest = planner.catalog, max(planner.request.as_of, dt.datetime.now(dt.UTC).date()) + FURTHEST_AHEAD
    strays = catalog.contents.filter(~col("day").is_between(EARLIEST_DAY, latest).fill_null(False))
    by_year = strays.group_by(year=col("day").dt.year()).agg(col("part").min(), col("rows").sum()).sort("year")
    notices = [
        f"left out {rows:,} of the predictions for having {f'a stray time in the year {year}' if year else 'no time'}, "
        f"as in {part}."
        for year, part, rows in by_year.head(MOST_STRAYS_SHOWN).rows()
    ]
    # Outcomes in the prediction table have links but no units.
    outcomes = (catalog.units if len(catalog.units) else catalog.links).filter(
        ~col("outcome_day").is_between(EARLIEST_DAY, latest)
    )
    if len(outcomes):
        notices.append(
            f"left out the outcomes with a stray time, before {EARLIEST_DAY.year} or over a year ahead, "
            f"as in {outcomes.sort('part')['part'][0]}."
        )
    return notices


def _unmet(planner: Planner) -> list[str]:
    """What the command or the config asks for, and the sources do not have."""
    request, champion, days = planner.request, planner.monitor.champion, planner.days
    notices = []
    if len(days) and not days["day"].is_between(request.start, request.end).any():
        first, last = days.select(first=col("day").min(), last=col("day").max()).row(0)
        notices.append(f"no prediction is from {request.start} to {request.end}. They run from {first} to {last}.")
    if len(days) and champion and champion not in days["model"]:
        known = suggest(champion, days["model"].unique().sort(), "models")
        notices.append(f'the champion "{champion}" has no predictions, so nothing is compared with it. {known}')
    return notices
