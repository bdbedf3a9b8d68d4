"""What a person waits for: python -m benchmarks.interactive"""

from functools import partial

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import scorewatch
from benchmarks.timing import DATA, SCOREWATCH, Cost, call_cost, cost, side_by_side, workload

ROWS = 10_000_000
QUERY = "select model, year(date), avg(auc) from metrics where segment = 'all' group by all order by all"


def commands() -> dict[str, Cost]:
    """Whole processes, on five years of 50 models."""
    folder, as_of = workload("long"), ["--as-of", "2031-01-01"]
    cost(SCOREWATCH, "run", *as_of, cwd=folder)
    arguments = {"sql": ["sql", QUERY], "status": ["status", *as_of], "alerts": ["alerts"], "--help": ["--help"]}
    arguments["demo"] = ["demo", str(DATA.resolve() / "demo")]
    return side_by_side(**{name: partial(cost, SCOREWATCH, *each, cwd=folder) for name, each in arguments.items()})


def evaluate() -> dict[str, Cost]:
    """Calls within this process, on one frame."""
    rng = np.random.default_rng(1)
    score = 1 / (1 + np.exp(2 - 1.3 * rng.normal(size=ROWS)))
    label = (rng.random(ROWS) < score).astype("int8")

    frame = pl.DataFrame({"score": score, "label": label})
    return side_by_side(
        evaluate=partial(call_cost, partial(scorewatch.evaluate, frame, "score", "label")),
        roc_auc_score=partial(call_cost, partial(roc_auc_score, label, score)),
    )


if __name__ == "__main__":
    for name, (seconds, _) in (commands() | evaluate()).items():
        print(f"{name:15}{seconds:6.2f} s")
