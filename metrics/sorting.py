"""Sort rows into samples, and samples into longer windows.

Sorting bare scores per window and class is two to three times as fast as sorting rows by score.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from polars import col

from scorewatch.metrics.frames import aggregate
from scorewatch.metrics.lists import Lists, flat
from scorewatch.metrics.samples import CLASSES, SCORE_LISTS, SET_ASIDE, WEIGHTS, State
from scorewatch.metrics.stretches import Array, Windows

REPEATS = "repeats"
_EACH_ITS_OWN = {name: [name] for name in CLASSES}


def group(rows: pl.DataFrame, by: Sequence[str] = (), details: Sequence[str] = ()) -> pl.DataFrame:
    """Samples from rows of `score` and `key`, which is `cell * len(State) + state`: one for each cell and `by`.

    Equal rows that have no weight or detail may come as one, with their number as `repeats`.
    """
    window, weight = ["cell", *by], next((name for name in (*WEIGHTS, REPEATS) if name in rows.columns), None)
    is_one_window = not by and not weight and len(rows) > 0 and _highest_key(rows) < len(State)
    samples = _one_window(rows) if is_one_window else _windows(rows, list(by), weight)
    if not details:
        return samples
    decoded = rows.with_columns(cell=col("key").cast(pl.UInt32) // len(State), state=col("key") % len(State))
    lists = {f"row_{name}": col(name) for name in ("state", "score", *details, *([weight] if weight else []))}
    found = aggregate(decoded.filter(col("state") <= State.UNLABELLED), window, **lists)
    return samples.join(found, on=window, how="left")


def pool(
    samples: pl.DataFrame, by: Sequence[str], classes: Mapping[str, Sequence[str]] = _EACH_ITS_OWN
) -> pl.DataFrame:
    """Merge samples into longer windows. Each of `classes` gets the scores of those listed for it."""
    pooled = aggregate(
        samples.drop(SCORE_LISTS).with_row_index("members"),
        by,
        members=col("members"),
        **{name: col(name).explode(keep_nulls=False) for name in samples.columns if name.startswith("row_")},
        **{name: col(name).sum() for name in SET_ASIDE if name in samples.columns},
    )
    members = Lists.of(pooled["members"])
    weight = next((kind for kind in WEIGHTS if f"positive_{kind}" in samples.columns), None)
    columns: dict[str, pl.Series] = {}
    for name, own in classes.items():
        scores, windows = _joined([samples[each] for each in own], members)
        weights = {weight: _joined([samples[f"{each}_{weight}"] for each in own], members).values} if weight else {}
        columns |= _ascending(name, scores, windows, weights)
    return pooled.drop("members").with_columns(**columns)


def _joined(columns: Sequence[pl.Series], members: Lists) -> Lists:
    """The lists of each group's members, end to end. Unlike Polars' `explode`, this copies them only once."""
    lists = [
        [
            values[start:end]
            for values, windows in map(Lists.of, column.get_chunks())
            for start, end in zip(windows.starts.tolist(), windows.ends.tolist(), strict=True)
        ]
        for column in columns
    ]
    pieces = [own[member] for member in members.values.tolist() for own in lists]
    sizes = np.array(list(map(len, pieces)), np.int64).reshape(-1, len(columns)).sum(axis=1)
    return Lists(np.concatenate([flat(columns[0].clear()), *pieces]), Windows.of_sizes(members.windows.sum(sizes)))


def _windows(rows: pl.DataFrame, by: list[str], weight: str | None) -> pl.DataFrame:
    order, samples, sizes = _by_state_and_window(rows, by)
    scores = rows["score"].to_numpy().take(order)
    weights = {weight: rows[weight].to_numpy().take(order)} if weight else {}
    columns: dict[str, pl.Series] = {}
    states = Windows.of_sizes(sizes.sum(axis=1))
    for name, state in (CLASSES | SET_ASIDE).items():
        own, windows = slice(states.starts[state], states.ends[state]), Windows.of_sizes(sizes[state])
        if name in CLASSES:
            columns |= _ascending(name, scores[own], windows, {kind: each[own] for kind, each in weights.items()})
        else:
            copies = weights.get("weight", weights.get(REPEATS))
            columns[name] = pl.Series(windows.sizes if copies is None else windows.sum(copies[own]))
    return samples.hstack(pl.DataFrame(columns))


def _by_state_and_window(rows: pl.DataFrame, by: list[str]) -> tuple[Array, pl.DataFrame, Array]:
    """The rows in that order, the windows, and a matrix of how many rows each state has in each window.

    A radix sort of one narrow integer for state and window is faster than a `group_by`.
    """
    values, nth_value = _numbered(rows[by]) if by else (pl.DataFrame(), np.empty(0))
    n_values = max(len(values), 1)
    n_places = (_highest_key(rows) // len(State) + 1) * n_values
    keys = [piece.to_numpy() for piece in rows["key"].get_chunks()]
    slots = np.concatenate(keys, dtype=np.min_scalar_type(n_places * len(State)), casting="unsafe")
    cells = slots // len(State)
    slots -= cells * len(State)
    slots *= n_places
    slots += cells * n_values + nth_value.astype(slots.dtype) if by else cells
    order = _radix_order(slots)
    slots = slots.take(order)
    lists = Windows.of_sizes(np.array([len(rows)])).runs(slots)
    states, places = np.divmod(slots[lists.starts].astype(np.int64), n_places)
    taken = pl.Series(places).unique().sort().to_numpy()
    sizes = np.zeros((len(State), len(taken)), np.int64)
    sizes[states, np.searchsorted(taken, places)] = lists.sizes
    windows = pl.DataFrame({"cell": pl.Series(taken // n_values, dtype=pl.UInt32)})
    return order, windows.hstack(values[taken % n_values]) if by else windows, sizes


def _radix_order(numbers: Array) -> Array:
    """NumPy sorts by radix only up to 16 bits, so wider numbers are sorted by their 16-bit digits."""
    if numbers.itemsize <= 2:
        return numbers.argsort(kind="stable")
    return np.lexsort([(numbers >> bits).astype(np.uint16) for bits in range(0, 8 * numbers.itemsize, 16)])


def _numbered(texts: pl.DataFrame) -> tuple[pl.DataFrame, Array]:
    """The distinct rows in order, and each row's position among them."""
    if texts.width == 1:  # twice as fast
        distinct = texts.to_series().unique().sort()
        return distinct.to_frame(), texts.to_series().cast(pl.Enum(distinct)).to_physical().to_numpy()
    rows = texts.unique().sort(texts.columns)
    numbered = texts.join(rows.with_row_index(), on=texts.columns, how="left", maintain_order="left")
    return rows, numbered["index"].to_numpy()


def _one_window(rows: pl.DataFrame) -> pl.DataFrame:
    """Filtering needs no order of the rows, which would take more memory than their scores."""
    pieces, columns = list(rows[["key", "score"]].iter_slices(2**17)), {"cell": pl.Series([0], dtype=pl.UInt32)}
    for name, state in (CLASSES | SET_ASIDE).items():
        masks = [piece["key"] == state for piece in pieces]
        windows = Windows.of_sizes(np.array([mask.sum() for mask in masks]))
        if name in SET_ASIDE:
            columns[name] = pl.Series([windows.n_rows])
            continue
        scores = np.empty(windows.n_rows)
        for piece, mask, start, end in zip(pieces, masks, windows.starts, windows.ends, strict=True):
            scores[start:end] = piece["score"].filter(mask).to_numpy()
        columns |= _ascending(name, scores, Windows.of_sizes(np.array([len(scores)])), {})
    return pl.DataFrame(columns)


def _ascending(name: str, scores: Array, windows: Windows, weights: dict[str, Array]) -> dict[str, pl.Series]:
    """A class's sorted lists, and beside them those of its one kind of weight, if any. `scores` may be overwritten."""
    if not weights:
        return {name: Lists(windows.ascending(scores), windows).series()}
    [(kind, own)] = weights.items()
    order = Windows(windows.starts[windows.is_filled], windows.n_rows).order(scores)
    scores, own = scores.take(order), own.take(order)
    if kind == REPEATS:  # written out again, so that every sum is the same to the last bit
        return {name: Lists(np.repeat(scores, own), Windows.of_sizes(windows.sum(own))).series()}
    ties = windows.runs(scores)
    if len(ties) < len(scores):  # ordered by weight, so that sums never depend on the order of the rows
        own = own.take(ties.order(own.astype(float)))
    return {name: Lists(scores, windows).series(), f"{name}_{kind}": Lists(own, windows).series()}


def _highest_key(rows: pl.DataFrame) -> int:
    return max((int(piece.to_numpy().max(initial=0)) for piece in rows["key"].get_chunks()), default=0)
