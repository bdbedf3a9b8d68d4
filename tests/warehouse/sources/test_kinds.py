"""Every kind of source gives the same history, notices the same changes and fails with a message."""

import datetime as dt
import os
import sqlite3
import sys
from contextlib import closing
from urllib.parse import quote

import deltalake
import duckdb
import polars as pl
import pytest
from polars import col

from scorewatch import ConfigError, DataError, RunFailed
from scorewatch.configs.errors import TransientError
from tests import servers, tables
from tests.project import Project, cases, day, monitor
from tests.warehouse.sources.reading import read

ODD = "a \"b\"/'c'.é"
DATABASES = ["sqlite", "duckdb", "postgres"]


@pytest.fixture(scope="module")
def postgres():
    with servers.postgres() as url:
        yield url


@pytest.fixture(scope="module")
def s3():
    with servers.s3() as store:
        yield store


@pytest.fixture
def store(request, project):
    def stored(kind, table, rows):
        server = {kind: request.getfixturevalue(kind)} if kind in ("postgres", "s3") else {}
        return tables.store(kind, project.folder, table, rows, **server)

    return stored


def days(offsets):
    return pl.concat(cases(offset) for offset in offsets)


def configure(project, store, kind):
    """A table with zones, odd names, missing values and outcomes that come late."""
    rows = days(range(4)).with_columns(
        col("ts").dt.replace_time_zone("UTC"),
        score=pl.when(col("id") % 17 > 0).then(col("score")),
        model=pl.when(col("id") % 2 == 0).then(pl.lit("../v'1")).otherwise(pl.lit("NA")),
        amount=col("id") % 200 * 7,
        **{ODD: col("region").replace({"north": ODD, "south": None})},
    )
    outcomes = rows.select("id", "label", seen=col("ts").dt.date() + dt.timedelta(days=2))[5:]
    predictions = store(kind, "predictions", rows.drop("label")) | {"model": "model", "observable": "amount > 30"}
    churn = monitor(predictions, store(kind, "outcomes", outcomes) | {"time": "seen"}, segments=[ODD])
    return project.configure(churn, timezone="America/New_York")


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("expected"))
    configure(project, lambda kind, table, rows: tables.store(kind, project.folder, table, rows), "parquet")
    project.backfill(as_of=5)
    assert project.table("metrics", segment=ODD, segment_value=ODD)["auc"].count() > 0
    return project.figures()


@pytest.mark.parametrize("kind", tables.KINDS[1:])
def test_every_source_gives_the_same_history(project, store, expected, kind):
    configure(project, store, kind).backfill(as_of=5)
    project.assert_figures(expected)
    assert project.plan(5).is_empty()


@pytest.mark.parametrize("kind", [*DATABASES, "query"])
def test_a_night_recomputes_only_the_days_whose_rows_changed(project, store, kind):
    def save(rows):
        predictions, outcomes = rows.drop("label"), rows.select("id", "label")
        reference = {"start": day(1), "end": day(1)}
        project.configure(monitor(store(kind, "p", predictions), store(kind, "o", outcomes), reference=reference))

    save(days(range(1, 6)))
    project.backfill(as_of=9)
    rows = days(range(1, 7)).with_columns(region=pl.lit("not read"))
    swapped = rows.filter(col("ts").dt.date() == day(3)).unique("label")["id"].implode()
    save(
        rows.with_columns(
            label=pl.when(col("id").is_in(swapped)).then(1 - col("label")).otherwise("label"),
            score=pl.when(col("id") == 4_000_001).then(col("score") + 1e-15).otherwise("score"),
        )
    )
    assert project.plan(9)["date"].to_list() == [day(3), day(4), day(6)]
    assert project.backfill(as_of=9)[0].rows == 120
    project.assert_equals_fresh_backfill(9)


@pytest.mark.parametrize("kind", DATABASES)
def test_a_purged_database_freezes_history(project, store, kind):
    def save(rows):
        project.configure(monitor(store(kind, "p", rows), {"source": None, "id": None}))

    save(days(range(3)))
    project.backfill()
    before = project.figures()
    save(days(range(3)).clear())
    with pytest.raises(RunFailed, match="there are no rows"):
        project.backfill()
    project.assert_figures(before)


@pytest.mark.parametrize("kind", DATABASES)
def test_database_queries_and_mistakes(project, store, kind, monkeypatch):
    monkeypatch.chdir(project.folder)
    source = store(kind, "scores", cases(0))["source"]
    query = "select id, 1 - score as p from scores where id < 2 -- the first two\n;"
    assert read(source, {"query": query}, ids=("id",), score="P")["score"].to_list() == list(1 - cases(0)["score"][:2])
    for settings, message in [
        ({}, 'set `table` or `query`.*"scores"'),
        ({"table": "score"}, 'no such table. Did you mean "scores"'),
        ({"query": "select nope from scores"}, "`query` in .* fails: .*nope"),
        ({"query": "delete from scores"}, "`query` in .* fails"),
        ({"query": "select * from scores; delete from scores"}, "`query` in .* fails"),
    ]:
        with pytest.raises(ConfigError, match=message):
            read(source, settings, score="score")
    with pytest.raises(DataError, match=r'no column "scor".*Did you mean "score"'):
        read(source, {"table": "scores"}, score="scor")
    assert len(read(source, {"table": "SCORES"}, score="score")) == 40


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
def test_database_files_are_never_made_or_changed(project, store, kind):
    file = project.folder / store(kind, "scores", cases(0))["source"]
    before = file.read_bytes(), sorted(project.folder.iterdir())
    assert len(read(f"{kind}:///{file}", {"table": "scores"}, time="ts")) == 40
    with pytest.raises(DataError, match="no file is there"):
        read(file.with_stem("other"), {"table": "scores"}, time="ts")
    assert (file.read_bytes(), sorted(project.folder.iterdir())) == before


def test_sqlite_cells_of_mixed_types(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection, connection:
        connection.execute("CREATE TABLE t (ts, score)")
        rows = [(1769893500, 1), ("2026-02-01", 0.1 + 0.2), ("02/13/2026", "NA"), (None, None)]
        connection.executemany("INSERT INTO t VALUES (?, ?)", rows)
    found = read(tmp_path / "a.db", {"table": "t"}, time="ts", score="score")
    assert found.select(col("local").dt.day(), "score").rows() == [(31, 1), (1, 0.1 + 0.2), (13, None), (None, None)]


def test_a_duckdb_view_in_a_schema(tmp_path):
    with duckdb.connect(tmp_path / "main.db") as connection:
        connection.execute('CREATE SCHEMA ml; CREATE TABLE t AS SELECT 0.5 AS p; CREATE VIEW ml."a b" AS FROM t')
    assert read(tmp_path / "main.db", {"table": "ml.a b"}, score="p").rows() == [(0.5,)]


def test_postgres_types(postgres):
    uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    servers.execute(
        postgres,
        "CREATE SCHEMA ml",
        "CREATE TYPE plan AS ENUM ('free')",
        'CREATE TABLE ml."Scores" (id uuid, ts timestamptz, p numeric, plan plan, code char(5), y boolean)',
        f"""INSERT INTO ml."Scores" VALUES ('{uuid}', '2026-01-31 23:30-05', 0.123456789012345, 'free', 'NA', true),
            (NULL, 'infinity', 'NaN', NULL, NULL, NULL)""",
    )
    wanted = {"ids": ("id",), "time": "ts", "score": "p", "segments": ("plan", "code"), "label": "y"}
    found = read(postgres.replace("ql:", "ql+psycopg:"), {"table": "ml.Scores"}, observable="p > 0.1", **wanted)
    assert found.drop("local").rows() == [
        (uuid, "free", "NA", dt.datetime(2026, 2, 1, 4, 30), 0.123456789012345, True, "true"),
        (None, None, None, dt.datetime(9999, 1, 1), None, False, None),
    ]


def test_postgres_is_read_only_and_is_asked_only_for_what_is_needed(postgres):
    servers.execute(
        postgres,
        "CREATE SEQUENCE counter",
        "CREATE INDEX by_time ON wide (ts)",
        "CREATE USER narrow PASSWORD 'p@ss/w:rd#1'",
        "GRANT SELECT ON wide TO narrow",
        "CREATE VIEW costly AS SELECT *, 1 / (id - id) AS fails FROM wide",
        wide=days(range(3)),
    )
    with pytest.raises(ConfigError, match="read-only"):
        read(postgres, {"query": "select nextval('counter') as score"}, score="score")
    assert len(read(postgres, {"table": "costly"}, only=str(day(1)), time="ts")) == 40
    for password in ("p@ss/w:rd#1", quote("p@ss/w:rd#1", safe="")):
        url = postgres.replace(f"ada:{servers.PASSWORD}", f"narrow:{password}")
        assert len(read(url, {"table": "wide"}, time="ts")) == 120


def test_no_password_is_shown_or_stored(project, postgres):
    secret, [closed] = "wrong p@ss/word", servers.free_ports(1)
    wrong = postgres.replace(servers.PASSWORD, secret)
    churn = {
        name: monitor({"source": source, "table": "none"}, {"source": None, "id": None})
        for name, source in {"inline": wrong, "variable": "${DB}", "table": postgres, "other": f"my{wrong}"}.items()
    }
    project.write_days([0]).configure(monitors={"good": monitor(), **churn})
    done = project.cli("run", env=os.environ | {"DB": wrong, "SCOREWATCH_DEBUG": "1"})
    assert done.stderr.count("password authentication failed") >= 2
    stored = project.table("runs").write_csv() + (project.history / "report.html").read_text()
    for piece in ("wrong p", "ss/word", servers.PASSWORD):
        assert piece not in done.stdout + done.stderr + stored
    with pytest.raises(TransientError, match="cannot connect"):
        read(f"postgresql://ada@127.0.0.1:{closed}/db", {"table": "t"}, time="ts")


def test_init_asks_for_the_table_and_keeps_the_password_out(project, postgres):
    servers.execute(postgres, first=cases(0), second=cases(1))
    started = project.cli("init", "--predictions", postgres, input="second\n")
    assert servers.PASSWORD not in started.stdout + started.stderr + project.config.read_text()
    checked = project.cli("check", env=os.environ | {"DB_PASSWORD": servers.PASSWORD})
    assert f"{day(1)}  {day(1)}" in checked.stdout, started.stderr + checked.stderr


def put(s3, path, data):
    with s3.open_output_stream(f"{servers.BUCKET}/{path}", compression=None) as stream:
        stream.write(data)


def test_s3_globs_partitions_and_nights(project, s3):
    def save(offset, rows):
        put(s3, f"nights/shop=a b/{offset}.csv", cases(offset, rows).write_csv().encode())

    for offset in range(3):
        save(offset, 40)
    put(s3, "nights/shop=a b/notes.txt", b"not data")
    source = {"source": f"s3://{servers.BUCKET}/nights/**/*.csv", "endpoint": "${AWS_ENDPOINT_URL}"}
    reference = {"start": day(0), "end": day(0)}
    project.configure(monitor(source, {"source": None, "id": None}, segments=["shop"], reference=reference)).backfill()
    save(1, 41)
    assert project.backfill()[0].rows == 41
    assert project.table("metrics", segment_value="a b")["n_predictions"].to_list() == [40, 41, 40]


def test_s3_large_parquet_and_failures(s3, tmp_path, monkeypatch):
    rows = cases(0, 200_000)
    source = tables.store("s3", tmp_path, "large", rows, s3=s3)["source"]
    assert read(source, score="score")["score"].equals(rows["score"].sort())
    put(s3, "bad/a.parquet", b"not Parquet")
    for path, message in [("bad", r"bad/a\.parquet: cannot be read"), ("none/*.csv", "no file is there")]:
        with pytest.raises(DataError, match=message):
            read(f"s3://{servers.BUCKET}/{path}", score="score")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another-dummy")
    with pytest.raises(DataError, match=r"the store refused.*AWS_SECRET_ACCESS_KEY"):
        read(source, score="score")


def test_delta_appends_deletes_and_compaction(project):
    table = project.folder / "table"

    def append(offset):
        cases(offset).write_delta(table, mode="append", delta_write_options={"partition_by": "region"})

    append(0)
    append(1)
    own = {"source": None, "id": None}
    project.configure(
        monitor({"source": "table"}, own, segments=["region"], reference={"start": day(0), "end": day(0)})
    )
    project.backfill()
    append(2)
    assert project.backfill()[0].rows == 40
    deltalake.DeltaTable(table).update({"score": "0.5"}, predicate="id = 1000001")
    deltalake.DeltaTable(table).optimize.compact()
    project.backfill()
    assert project.table("metrics", segment="all")["n_predictions"].to_list() == [40, 40, 40]
    project.assert_equals_fresh_backfill(401)


def test_delta_in_s3_with_deletion_vectors_on(s3):
    for name, settings in {"plain": {}, "vectors": {"delta.enableDeletionVectors": "true"}}.items():
        url = f"s3://{servers.BUCKET}/delta/{name}"
        deltalake.write_deltalake(url, cases(0), configuration=settings, storage_options={"AWS_ALLOW_HTTP": "true"})
        assert read(url, time="ts")["local"].equals(cases(0)["ts"].sort())


@pytest.mark.parametrize(
    ("kind", "module", "package"),
    [
        ("xlsx", "fastexcel", "fastexcel"),
        ("delta", "deltalake", "deltalake"),
        ("postgres", "adbc_driver_postgresql", "adbc-driver-postgresql"),
    ],
)
def test_a_missing_driver_gives_the_install_command(project, store, monkeypatch, kind, module, package):
    monkeypatch.chdir(project.folder)
    settings = store(kind, "scores", cases(0))
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, f"scorewatch.warehouse.sources.{kind}", raising=False)
    with pytest.raises(ConfigError, match=f"pip install {package}$"):
        read(settings.pop("source"), settings, score="score")
