import json

import pytest

import scorewatch
from scorewatch.cli.options import Format
from scorewatch.cli.rows import print_rows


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


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("histogram(date)", {"2026-01-01": 1, "2026-01-02": 1}),
        ("[sum(n_predictions)]", [80]),
        ("{'half': 0.5, 'wait': [INTERVAL 1 DAY]}", {"half": 0.5, "wait": ["1 day"]}),
        ("[1, 2]::INTEGER[2]", [1, 2]),
        ("(1, 'a')", "(1, a)"),
        ("'a''b'::ENUM('a''b')", "a'b"),
        ("'ab'::BLOB", "ab"),
        ("'101'::BIT", "101"),
        ("1::VARIANT", "1"),
        ("union_value(a := 1)", "1"),
        ("NULL::DATE", None),
    ],
)
def test_every_type_can_be_printed(stored, capsys, expression, value):
    rows = scorewatch.sql(f"SELECT {expression} AS x FROM metrics LIMIT 1", stored.config)
    for form in Format:
        print_rows(rows, form)
    assert json.loads(capsys.readouterr().out.splitlines()[-1]) == [{"x": value}]


@pytest.mark.parametrize("expression", ["'infinity'::DATE", "'-infinity'::TIMESTAMPTZ", "DATE '20000-01-01'"])
def test_a_date_that_python_cannot_hold_is_refused(stored, expression):
    with pytest.raises(scorewatch.ConfigError, match=r"outside the years 1 to 9999\. Cast it"):
        scorewatch.sql(f"SELECT {expression}", stored.config)


def test_a_repeated_name_never_takes_another(stored):
    assert scorewatch.sql("SELECT 1 AS a_3, 2 AS a, 3 AS a", stored.config).columns == ["a_3", "a", "a_3_3"]


def test_a_pivot_may_end_in_a_comment(stored):
    query = "PIVOT metrics ON model USING count(*) GROUP BY grain; -- by model"
    assert scorewatch.sql(query, stored.config).rows() == [("day", 2)]
