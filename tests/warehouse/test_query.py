import json

import pytest

import scorewatch


@pytest.fixture
def stored(project):
    project.write_days(range(2)).configure().run(2)
    return project


def contents(project):
    return {file: file.read_bytes() for file in project.folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM metrics",
        "COPY (SELECT 1) TO '{file}'",
        "SELECT 1; COPY (SELECT 1) TO '{file}'",
        "EXPLAIN ANALYZE COPY (SELECT 1) TO '{file}'",
        "FROM query('COPY (SELECT 1) TO ''{file}''')",
        "FROM enable_logging(storage = 'file', storage_path = '{file}.csv')",
        "FROM system.main.enable_logging(storage = 'file', storage_path = '{file}.csv')",
        "FROM query('FROM system.main.enable_' || 'logging(storage = ''file'', storage_path = ''{file}.csv'')')",
        "COPY (PIVOT metrics ON model USING count(*)) TO '{file}'",
        "ATTACH '{file}.db'",
    ],
)
def test_sql_cannot_write(stored, query):
    before = contents(stored)
    with pytest.raises(scorewatch.ConfigError):
        scorewatch.sql(query.format(file=stored.history / "metrics/churn/2026-01.parquet"), stored.config)
    assert contents(stored) == before


def test_numbers_stay_numbers_in_json(stored):
    query = "SELECT sum(n_predictions) AS n, 0.5 AS half, max(date) AS last, NULL AS nothing, 1 AS n FROM metrics;"
    assert json.loads(stored.cli("sql", query, "--format", "json").stdout) == [
        {"n": 80, "half": 0.5, "last": "2026-01-02", "nothing": None, "n_5": 1}
    ]


def test_order_and_pivots_work(stored):
    assert scorewatch.sql("SELECT day(date) FROM metrics ORDER BY date DESC", stored.config).to_series().to_list() == [
        2,
        1,
    ]
    pivoted = scorewatch.sql("PIVOT metrics ON model USING sum(n_predictions) GROUP BY grain", stored.config)
    assert pivoted.rows(named=True) == [{"grain": "day", "churn": 80}]


def test_csv_text_cannot_become_a_formula(stored):
    shown = stored.cli("sql", """SELECT '=1+1' AS "@a", -2.5 AS b, '-3' AS c, [1, 2] AS d""", "--format", "csv").stdout
    assert shown.splitlines() == ["'@a,b,c,d", '\'=1+1,-2.5,-3,"[1, 2]"']


def test_a_bad_query_names_the_tables(stored):
    failed = stored.cli("sql", "FROM metric")
    assert (failed.returncode, '"metrics"' in failed.stderr, "Traceback" in failed.stderr) == (2, True, False)
