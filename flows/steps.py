"""The steps that bring one monitor's history up to date: plan, pull and measure, store."""

import datetime as dt
import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import polars as pl
from polars import col

from scorewatch.configs.errors import DataError
from scorewatch.flows import oddities, progress
from scorewatch.flows.compute import Computed, measure_periods, settle
from scorewatch.flows.estimate import estimate
from scorewatch.flows.ledger import MODEL_DAY, Ledger
from scorewatch.flows.plan import Planner, next_round, with_periods
from scorewatch.flows.references import update_references
from scorewatch.flows.request import Request
from scorewatch.flows.sampler import Sampler
from scorewatch.metrics.windows import PERIOD
from scorewatch.warehouse.catalog import Catalog
from scorewatch.warehouse.feed import Feed, digest
from scorewatch.warehouse.history import History
from scorewatch.warehouse.losses import lost_days
from scorewatch.warehouse.parallel import together
from scorewatch.warehouse.store import replace_windows, stored_months
from scorewatch.warehouse.survey import survey

if TYPE_CHECKING:
    from scorewatch.flows.cluster import Cluster

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    feed: Feed
    planner: Planner
    ledger: Ledger
    stored_catalog: Catalog
    stored_ledger: Ledger
    absence: DataError | None
    """Why a source that used to have rows has none. Its windows freeze, and then the run fails with this."""
    since: dt.date | None = None
    """The periods that start earlier were stored by earlier rounds."""

    @property
    def models(self) -> list[str]:
        return pl.concat([self.planner.catalog.contents["model"], self.ledger.days["model"]]).unique().to_list()

    def periods(self) -> pl.DataFrame:
        """What would be computed. Whether a reference really changes is known only once it is computed."""
        stale = self.planner.stale_references(self.ledger)["model"].implode()
        unknown = self.ledger.spans.filter(~col("model").is_in(stale))
        return self.planner.windows(replace(self.ledger, spans=unknown), self.since)

    def rows(self) -> int:
        days = with_periods(self.planner.days).join(self.periods(), on=PERIOD, how="semi")
        return int(days.unique(MODEL_DAY)["rows"].sum())


class Round(NamedTuple):
    """As much of a plan as is held in memory and stored at once."""

    computed: Computed
    rows: int
    """Predictions pulled."""
    rest: Plan | None


def plan(feed: Feed, history: History, request: Request) -> Plan:
    stored_catalog, stored = Catalog.load(history, feed.name), Ledger.load(history, feed.name)
    with progress.working(f"{feed.name}: reading new files"):
        catalog = survey(feed, stored_catalog)
    sample = feed.development.versions if feed.development else None
    planner = Planner(
        feed.monitor,
        feed.zone,
        catalog,
        request,
        stored_months(history, feed.name, _tables_of(feed)),
        digest(sample) if sample else None,
    )
    absence = _absence(feed, planner, stored, stored_catalog)
    feed.fields.classify(catalog.labels)
    oddities.warn(feed.name, planner)
    lost = col("day").is_in(lost_days(feed, stored_catalog, catalog).implode())
    ledger = replace(stored, days=stored.days.with_columns(col("source_lost") | lost))
    return Plan(feed, planner, ledger, stored_catalog, stored, absence)


def measure(plan: Plan, cluster: Cluster | None = None) -> Round:
    """Pull and measure the earliest of what the plan asks for."""
    feed, planner = plan.feed, plan.planner
    with progress.working(f"{feed.name}: measuring") as bar, ThreadPoolExecutor(1) as aside:
        if not plan.since:
            aside.submit(planner.catalog.sync_ahead, plan.stored_catalog)
        sampler = Sampler(feed, planner, bar.advance)
        bar.expect(plan.rows)
        ledger = plan.ledger if plan.since else update_references(feed, planner, sampler, plan.ledger)
        baseline, planned = ledger.baseline_of(feed.monitor), planner.windows(ledger, plan.since)
        if until := next_round(planned, baseline.references):
            planned = planned.filter(col("date") < until)
        members = with_periods(planner.known_days(ledger)).join(planned, on=PERIOD, how="semi")
        workers = cluster if len(members) else None
        if workers is None:
            measured = measure_periods(feed, planner, sampler, baseline, members)
    if workers:  # they show their own progress
        measured = workers.measure(feed.name, planner, baseline, members)
    pulled = planner.days.join(pl.concat([sampler.counted, measured.counted]), on=MODEL_DAY, how="semi")
    computed = settle(planner, ledger, planned, members, measured)
    rest = replace(plan, ledger=computed.ledger, stored_ledger=computed.ledger, stored_catalog=planner.catalog)
    return Round(computed, int(pulled["rows"].sum()), replace(rest, since=until) if until else None)


def store(plan: Plan, computed: Computed, history: History) -> None:
    name = plan.feed.name
    with history.transaction() as change:

        def figures() -> None:
            replace_windows(history, change, name, computed.periods, computed.tables)

        def estimates() -> None:
            periods, rows = estimate(history, name, plan.feed.monitor, computed)
            replace_windows(history, change, name, periods, {"estimates": rows})

        def state() -> None:
            plan.planner.catalog.save(history, change, name, plan.stored_catalog)
            computed.ledger.save(history, change, name, plan.stored_ledger)

        together(figures, estimates, state)
    if rewound := computed.examined["rewound"].sum():
        log.warning(
            "%s: kept %d model-days that were stored with a later --as-of. Add --restate to overwrite them.",
            name,
            rewound,
        )


def _tables_of(feed: Feed) -> list[str]:
    """The tables in which every window of the monitor has rows."""
    monitor, fields = feed.monitor, feed.fields
    has_rows = {
        "metrics": True,
        "confusion": monitor.cuts or fields.decision or monitor.task == "multiclass",
        "score_bins": fields.has_scores,
        "curves": monitor.task == "binary",
        "features": fields.feature_details,
    }
    return [table for table, has in has_rows.items() if has]


def _absence(feed: Feed, planner: Planner, ledger: Ledger, stored: Catalog) -> DataError | None:
    """An empty source is a wrong path, a lost mount, or an outcome folder whose first labels are still to come."""
    as_before = (ledger.days["counting"] == planner.counting).any()
    for side, reader in feed.readers.items():
        if reader.absence is None:
            continue
        never_labelled = ledger.days["n_labelled"].sum() == 0 and stored.parts.filter(side=side).is_empty()
        if side == "outcomes" and reader.absence.awaited and never_labelled and not feed.monitor.events_only:
            log.warning("%s: %s has no files yet, so no prediction has a label.", feed.name, reader.source.where)
        # Without its events table every new day would pass for all negative. A restatement would erase history.
        elif not as_before or planner.request.restate or (side == "outcomes" and feed.monitor.events_only):
            raise reader.absence
        else:
            return DataError(f"{reader.absence} Stored windows are frozen until then.")
    return None
