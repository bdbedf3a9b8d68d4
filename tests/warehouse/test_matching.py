"""Which outcome a prediction gets."""

import datetime as dt
import random
from zoneinfo import ZoneInfo

import polars as pl
import pytest

import scorewatch
from scorewatch.warehouse import engine, pull
from tests.project import at, cases, day, monitor

COUNTS = ["n_predictions", "n_labelled", "n_positive"]


def write(project, predictions, outcomes, **settings):
    """Predictions are (id, time) and outcomes (id, label, time)."""
    rows = pl.DataFrame(predictions, schema=["id", "ts"], orient="row")
    project.write("predictions/all.parquet", rows.with_columns(score=0.5))
    project.write(
        "outcomes/all.parquet",
        pl.DataFrame(outcomes, schema=["id", "label", "seen"], orient="row", infer_schema_length=None),
    )
    return project.configure(monitor(outcomes={"time": "seen"} | settings))


def counts(project, as_of=400):
    project.backfill(as_of=as_of)
    return project.table("metrics", grain="day", segment="all").select(COUNTS).rows()


def by_the_rules(predicted, outcomes, as_of, horizon, events_only):
    end = predicted + dt.timedelta(days=horizon or 10_000)
    start = predicted if horizon else dt.datetime.combine(predicted.date(), dt.time())
    found = [(seen, label) for label, seen in outcomes if start <= seen <= end and seen < at(as_of, 0)]
    if events_only:
        return int(bool(found)) if end + dt.timedelta(days=1) < at(as_of, 0) else None
    known = [each for each in found if each[1] is not None]
    return max(known)[1] if known else None


@pytest.mark.parametrize("repeats", [1, 4])
@pytest.mark.parametrize(("horizon", "events_only"), [(None, False), (3, False), (3, True)])
def test_random_tables_follow_the_rules(project, horizon, events_only, repeats):
    rng, hours, as_of = random.Random(1), [at(offset, hour) for offset in range(12) for hour in (0, 8, 16)], 10
    predictions = [(id, time) for id in range(300) for time in rng.sample(hours, 3 if horizon else 1)]
    outcomes = {
        id: [(rng.choice([0, 1, 1, None]), time) for time in rng.sample(hours, rng.randint(0, repeats))]
        for id in range(300)
    }
    settings = {"horizon": horizon and f"{horizon} days"} | ({"label": None, "delay": "1 day"} if events_only else {})
    write(project, predictions, [(id, *each) for id in outcomes for each in outcomes[id]], **settings)
    expected = []
    for offset in range(as_of):
        labels = [
            by_the_rules(time, outcomes[id], as_of, horizon, events_only)
            for id, time in predictions
            if time.date() == day(offset)
        ]
        expected.append((len(labels), len(labels) - labels.count(None), labels.count(1)))
    assert counts(project, as_of) == expected


@pytest.mark.parametrize(("horizon", "at_once"), [(None, 10**6), (1, 10**6), (None, 500), (1, 500)])
def test_dates_times_blanks_and_copies_around_a_repeated_hour(project, monkeypatch, horizon, at_once):
    monkeypatch.setattr(pull, "REPEATED_OUTCOMES_AT_ONCE", at_once)
    rng, zone = random.Random(2), ZoneInfo("America/New_York")
    days = [dt.date(2026, 10, 31) + dt.timedelta(days=offset) for offset in range(3)]
    clock = [dt.time(0), dt.time(1, 10), dt.time(1, 10, fold=1), dt.time(1, 40), dt.time(1, 40, fold=1), dt.time(9)]
    times = [dt.datetime.combine(date, time, zone) for date in days for time in clock]

    def instant(time):
        if type(time) is dt.date:
            return dt.datetime.combine(time, dt.time(), zone).timestamp()
        return time.timestamp() if time else 0

    def belongs(seen, scored):
        if seen is None:
            return True
        if type(seen) is dt.date:
            return 0 <= (seen - scored.date()).days <= (horizon or 9)
        if horizon is None:
            return seen.date() >= scored.date()
        return instant(seen) >= instant(scored) and seen <= scored + dt.timedelta(days=horizon)  # by the wall clock

    def said(id, seen):
        return random.Random(f"{id} {instant(seen)}").choice([0, 0, 1])

    kinds = [times, times, days, [None], [None, times[0]], [*times, *days, None]]
    outcomes = [rng.choices(rng.choice(kinds), k=rng.randint(0, 4)) for _ in range(900)]
    rows = [(id, said(id, seen), seen and seen.isoformat()) for id, own in enumerate(outcomes) for seen in own]
    project.write("outcomes.csv", pl.DataFrame(rows, ["id", "label", "seen"], orient="row"))
    scored = [(id, time) for id in range(900) for time in rng.sample(times[:12], 3 if horizon else 1)]
    rows = [(id, time.isoformat(), 0.5 + row / 10**4, str(row % 100)) for row, (id, time) in enumerate(scored)]
    project.write("predictions/all.parquet", pl.DataFrame(rows + rows[::7], ["id", "ts", "score", "lot"], orient="row"))
    settings = {"source": "outcomes.csv", "time": "seen", "horizon": horizon and "1 day"}
    project.configure(monitor(outcomes=settings, segments=["lot"]), timezone=zone.key).backfill()

    expected = {str(lot): [0, 0] for lot in range(100)}
    for row, (id, time) in enumerate(scored):
        if own := [seen for seen in outcomes[id] if belongs(seen, time)]:
            expected[str(row % 100)][said(id, max(own, key=instant))] += 1
    found = project.table("metrics", segment="lot").group_by("segment_value").agg(pl.sum("n_negative", "n_positive"))
    assert {lot: classes for lot, *classes in found.rows()} == expected


def test_a_query_that_runs_out_of_memory_does_not_blame_the_files(project, monkeypatch):
    monkeypatch.setattr(engine, "MEMORY_LIMIT", 30 * 10**6)
    query = "FROM source WHERE id < (SELECT len(list(range)) FROM range(50_000_000))"
    with pytest.raises(scorewatch.RunFailed, match=r"ran out of memory.*Simplify any `query`"):
        project.write_days([0]).configure(monitor({"query": query})).backfill()


def test_repeated_outcomes_that_agree_count_once(project):
    write(
        project,
        [(1, at(0)), (2, at(0)), (None, at(0))],
        [(1, 1, at(1))] * 3 + [(1, None, at(2)), (None, 1, at(1))],
        time=None,
    )
    assert counts(project) == [(3, 1, 1)]


@pytest.mark.parametrize("settings", [{"time": None}, {}, {"horizon": "9 days"}])
def test_a_conflict_with_no_latest_shows_the_id(project, settings):
    write(project, [("c-41", at(0))], [("c-41", 1, at(1)), ("c-41", 0, at(1))], **settings)
    with pytest.raises(scorewatch.RunFailed, match='id "c-41" has conflicting labels'):
        counts(project)


def test_a_conflict_matters_only_while_it_is_the_latest_within_the_horizon(project):
    outcomes = [(7, 1, at(1)), (7, 0, at(1)), (7, 1, at(5))]
    assert counts(write(project, [(7, at(0))], outcomes, horizon="9 days")) == [(1, 1, 1)]
    with pytest.raises(scorewatch.RunFailed, match='id "7" has conflicting labels'):
        counts(write(project, [(7, at(0))], outcomes, horizon="3 days"))


@pytest.mark.parametrize("at_once", [1, 10**6])
def test_a_conflict_on_an_id_scored_twice_asks_for_a_horizon(project, monkeypatch, at_once):
    monkeypatch.setattr(pull, "REPEATED_OUTCOMES_AT_ONCE", at_once)
    write(project, [(7, at(0)), (7, at(30))], [(7, 0, at(20)), (7, 1, at(50))])
    with pytest.raises(scorewatch.RunFailed, match=r'id "7".*Set `horizon`'):
        project.backfill(end=5)
    project.configure(monitor(outcomes={"time": "seen", "horizon": "25 days"}))
    assert counts(project) == [(1, 1, 0), (1, 1, 1)]


def test_a_bare_date_on_the_predictions_day_counts(project):
    write(project, [(1, at(1)), (2, at(1))], [(1, 1, day(1)), (2, 1, day(0))], label=None, horizon="5 days")
    assert counts(project) == [(2, 2, 1)]


def test_a_label_without_a_time_is_not_lost(project):
    write(project, [(1, at(0)), (2, at(0))], [(1, 1, at(3)), (2, 0, None)], horizon="30 days")
    assert counts(project) == [(2, 2, 1)]


def test_months_are_calendar_months(project):
    write(project, [(1, at(30)), (2, at(30))], [(1, 1, at(58)), (2, 1, at(59))], label=None, horizon="1 month")
    assert counts(project, as_of=58) == [(2, 0, 0)]
    assert counts(project, as_of=60) == [(2, 2, 1)]


def test_unobservable_rows_count_in_volume_only(project):
    project.write(
        "all.parquet",
        {
            "ts": [at(0)] * 4,
            "score": [0.5] * 4,
            "action": ["pay", "decline", None, "pay"],
            "y": ["1", "1", "0", "wait"],
        },
    )
    predictions = {"source": "all.parquet", "id": None, "observable": "action <> 'decline'"}
    project.configure(monitor(predictions, {"source": None, "id": None, "label": "y", "unlabelled": ["wait"]}))
    assert counts(project) == [(4, 1, 1)]


@pytest.mark.parametrize("id_column", ["id", None])
def test_a_prediction_logged_twice_counts_once(project, id_column):
    rows = [(1, at(0), 0.5, 1), (1, at(0), 0.6, 1), (1, at(0, 13), 0.5, 1), (None, at(0), 0.5, 0), (2, at(0), None, 0)]
    for name in ("first", "again"):
        project.write(
            f"predictions/{name}.parquet", pl.DataFrame(rows, schema=["id", "ts", "score", "label"], orient="row")
        )
    project.configure(monitor({"id": id_column}, {"source": None, "id": None})).backfill()
    found = project.table("metrics").select("n_predictions", "n_duplicate", "n_excluded").rows()
    assert found == [(5, 3, 2) if id_column else (8, 0, 2)]


def test_composite_ids_join_on_every_column(project):
    project.write(
        "predictions/a.parquet", {"shop": ["a", "ab"], "n": ["bc", "c"], "ts": [at(0)] * 2, "score": [0.5] * 2}
    )
    project.write("outcomes/a.parquet", {"store": ["ab"], "number": ["c"], "label": [1]})
    assert counts(project.configure(monitor({"id": ["shop", "n"]}, {"id": ["store", "number"]}))) == [(2, 1, 1)]


def test_ids_scored_and_labelled_daily_find_their_own_outcomes(project):
    for offset in range(12):
        project.write(f"predictions/{offset}.parquet", {"id": [1, 2], "ts": [at(offset)] * 2, "score": [0.5] * 2})
        project.write(
            f"outcomes/{offset}.parquet", {"id": [1, 2], "label": [offset % 2, 0], "seen": [at(offset + 1, 6)] * 2}
        )
    project.configure(monitor(outcomes={"time": "seen", "horizon": "1 day"}))
    assert counts(project) == [(2, 2, offset % 2) for offset in range(12)]


@pytest.mark.parametrize("arrival", ["in one file", "in one night", "on the next night"])
def test_a_copy_is_found_beside_an_outcome_table(project, arrival):
    project.write_days(range(2)).configure(monitor({"model": "region"}))
    if arrival == "on the next night":
        project.run(2)
    copies = pl.concat([cases(1)[:3], cases(1)[3:5].with_columns(pl.col("score") / 2)])
    if arrival == "in one file":
        project.write(f"predictions/{day(1)}.parquet", pl.concat([cases(1), copies]))
    else:
        project.write("predictions/again.parquet", copies)
    project.run(2)
    assert project.table("metrics").select(pl.col("n_predictions", "n_labelled", "n_duplicate").sum()).row(0) == (
        82,
        82,
        3,
    )


def test_a_correction_after_an_earlier_batch_had_copies_is_no_conflict(project):
    predictions = [(1, at(0)), (1, at(0)), (2, at(40)), (2, at(40))]
    write(project, predictions, [(1, 1, at(1)), (2, 0, at(41)), (2, 1, at(42))])
    assert counts(project) == [(1, 1, 1), (1, 1, 1)]


def test_copies_with_conflicting_labels_of_their_own_show_the_id(project):
    project.write("predictions/a.parquet", {"id": [7, 7], "ts": [at(0)] * 2, "score": [0.5] * 2, "label": [0, 1]})
    with pytest.raises(scorewatch.RunFailed, match='id "7" has conflicting labels'):
        counts(project.configure(monitor(outcomes={"source": None})))


@pytest.mark.parametrize("types", [(pl.Boolean,), (pl.Float32,), (pl.Boolean, pl.Int8, pl.Float64, pl.String)])
def test_labels_mean_the_same_in_every_type(project, types):
    project.write("predictions/a.parquet", {"id": range(3 * len(types)), "ts": at(0), "score": 0.5})
    for i, dtype in enumerate(types):
        labels = pl.Series([1, 0, None]).cast(dtype)
        labels = labels.fill_null(float("nan")) if dtype.is_float() else labels
        project.write(f"outcomes/{i}.parquet", {"id": range(3 * i, 3 * i + 3), "label": labels})
    assert counts(project.configure()) == [(3 * len(types), 2 * len(types), len(types))]


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float64])
def test_any_numbers_may_be_the_labels(project, dtype):
    project.write("predictions/a.parquet", {"id": range(4), "ts": at(0), "score": 0.5})
    project.write("outcomes/a.parquet", {"id": range(4), "label": pl.Series([2, 2, 1, -1], dtype=dtype)})
    assert counts(project.configure(monitor(outcomes={"positive": 2, "unlabelled": [-1]}))) == [(4, 3, 2)]
