"""What is done: the inputs that each stored window was computed from, and the counts that guard it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import polars as pl
from polars import col

from scorewatch.configs.schema import Monitor
from scorewatch.metrics.windows import WHOLE_POPULATION, WINDOW
from scorewatch.warehouse.feed import digest
from scorewatch.warehouse.history import History
from scorewatch.warehouse.tables import conform, schema
from scorewatch.warehouse.transaction import Transaction

MODEL_DAY = ["model", "day"]
INPUTS = ["settings", "predictions", "outcomes", "reference", "mature"]
COUNTS = ["n_predictions", "n_labelled", "n_positive"]
SCHEMAS = {
    "windows": schema(
        (pl.String, "model grain"),
        (pl.Date, "date"),
        (pl.UInt64, "settings predictions outcomes reference"),
        (pl.Boolean, "mature"),
    ),
    "days": schema(
        (pl.String, "model"),
        (pl.Date, "day"),
        (pl.Int64, " ".join(COUNTS)),
        (pl.UInt64, "counting"),
        (pl.Date, "as_of"),
        (pl.Boolean, "source_lost frozen"),
    ),
    "spans": schema(
        (pl.UInt64, "setting"), (pl.String, "model"), (pl.Date, "start end"), (pl.UInt64, "inputs reference")
    ),
    "references": schema(
        (pl.UInt64, "setting"),
        (pl.String, "model segment segment_value"),
        (pl.List(pl.Float64), "edges cuts"),
        (pl.List(pl.Int64), "reference_counts"),
        (pl.List(pl.Float64), "reference_weights"),
    ),
    "features": schema(
        (pl.UInt64, "setting"),
        (pl.String, "model feature"),
        (pl.List(pl.Float64), "edges reference_counts"),
        (pl.List(pl.String), "categories"),
        (pl.Int64, "n_reference"),
    ),
    "developed": schema(
        (pl.UInt64, "setting"),
        (pl.String, "model segment segment_value"),
        (pl.Int64, "n_predictions n_labelled n_positive"),
        (pl.Float64, "reference_auc reference_auc_se"),
        (pl.List(pl.Float64), "cuts"),
        (pl.List(pl.Int64), "tp fp n_flagged"),
    ),
}


class Baseline(NamedTuple):
    """The ledger's frames of the same names, for one setting of the reference."""

    references: pl.DataFrame
    features: pl.DataFrame
    developed: pl.DataFrame


@dataclass(frozen=True)
class Ledger:
    windows: pl.DataFrame
    """A digest of each input, for each model, grain and date."""
    days: pl.DataFrame
    """The whole-population counts of each model and day, whatever the grains, and whether it is `frozen`."""
    spans: pl.DataFrame
    """The dates of each model's reference. NULL for a development sample. Those of an earlier `setting` are
    kept, since their rows may be gone."""
    references: pl.DataFrame
    """The score distribution of each model and segment value over those dates."""
    features: pl.DataFrame
    """The distribution of each model's features over those dates."""
    developed: pl.DataFrame
    """How each model and segment value did on the development sample, if that is the reference and has labels."""

    @classmethod
    def load(cls, history: History, monitor: str) -> Self:
        frames = {name: history.read_state(monitor, name, columns) for name, columns in SCHEMAS.items()}
        lost = [name for name in ("windows", "days") if frames[name].is_empty()]
        if lost and history.files("metrics", monitor):
            frames |= {
                name: conform(rows, SCHEMAS[name]) for name, rows in _rebuilt(history, monitor).items() if name in lost
            }
        return cls(**frames)

    def save(self, history: History, change: Transaction, monitor: str, stored: Self) -> None:
        for name, columns in SCHEMAS.items():
            frame = conform(getattr(self, name), columns)
            if not frame.equals(getattr(stored, name)):
                history.write_state(change, monitor, name, frame)

    def spans_of(self, monitor: Monitor) -> pl.DataFrame:
        """The `start` and `end` of each model's reference, both included."""
        return self.spans.filter(col("setting") == reference_setting(monitor))

    def baseline_of(self, monitor: Monitor) -> Baseline:
        frames = (getattr(self, name).filter(col("setting") == reference_setting(monitor)) for name in Baseline._fields)
        return Baseline(*(frame.drop("setting") for frame in frames))

    def losses(self) -> pl.DataFrame:
        """Each frozen `model` and `day`. It is `retention` if every earlier day of the monitor is frozen too."""
        frozen = col("frozen")
        # A day that was frozen by its labels may follow days that never had any to lose.
        first_intact = col("day").filter(~frozen & (col("n_labelled") > 0)).min()
        first_intact = first_intact.fill_null(col("day").filter(~frozen).min())
        retention = (col("day") <= first_intact).fill_null(False)
        return self.days.with_columns(retention=retention).filter(frozen).select(*MODEL_DAY, "retention")


def _rebuilt(history: History, monitor: str) -> dict[str, pl.DataFrame]:
    """If the ledger is lost, stored windows are all computed again, and their own counts guard them."""
    stored = history.read("metrics", monitor, [*WINDOW, *COUNTS]).filter(WHOLE_POPULATION)
    days = stored.filter(col("n_predictions") > 0, grain="day").with_columns(day="date", counting=0, as_of="date")
    return {
        "windows": stored.with_columns(settings=0, predictions=0),
        "days": days.with_columns(source_lost=True, frozen=False),
    }


def reference_setting(monitor: Monitor) -> pl.Expr:
    dates = (
        monitor.reference.model_dump(mode="json", exclude_defaults=True) if monitor.reference else monitor.finest_grain
    )
    return pl.lit(digest(dates, monitor.bins), pl.UInt64)
