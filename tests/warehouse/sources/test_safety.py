"""Tables that change shape, damaged files, text that stays text, and the limits."""

import csv
import io
import os
import resource
import zipfile

import polars as pl
import pytest
import xlsxwriter
from polars import col

import scorewatch
from scorewatch import DataError, RunFailed
from scorewatch.warehouse.sources.parquet import MANY_FILES
from tests.project import cases, day, monitor
from tests.warehouse.sources.reading import read

OWN_LABEL = {"source": None, "id": None}


@pytest.mark.parametrize("query", [None, "from source"])
def test_a_parquet_schema_that_evolves(project, query):
    project.write("p/1.parquet", {"id": [1], "score": [1]})
    project.write("p/2.parquet", {"plan": ["free"], "Score": [0.7], "id": pl.Series([2], dtype=pl.Int16)})
    wanted = {"ids": ("id",), "score": "score", "segments": ("plan",)}
    assert read(project.folder / "p", {"query": query}, **wanted).rows() == [(1, None, 1), (2, "free", 0.7)]
    for lacking, renamed in (("plan", {"tariff": ["paid"], "score": [0.1]}), ("score", {"plan": ["paid"], "p": [0.1]})):
        project.write("p/3.parquet", {"id": [3], **renamed})
        with pytest.raises(DataError, match=rf'3\.parquet: there is no column "{lacking}"'):
            read(project.folder / "p", {"query": query}, **wanted)


def test_hive_partitions_serve_as_columns(project):
    for month in (9, 10):
        project.write(f"p/day=2026-{month:02}-01/month={month}/a.parquet", {"score": [0.5]})
    found = read(project.folder / "p/**/*.parquet", time="day", observable="month > 9")
    assert found.select(col("local").dt.month(), "observable").rows() == [(9, False), (10, True)]


@pytest.mark.parametrize("table", ["predictions", "outcomes"])
@pytest.mark.parametrize(("damage", "files"), [("empty", 3), ("cut", 3), ("pages", 3), ("pages", MANY_FILES)])
def test_a_bad_parquet_file_among_many_is_named(project, table, damage, files):
    project.write_days(range(files), rows=500).configure()
    file = project.folder / table / f"{day(1)}.parquet"
    data = file.read_bytes()
    file.write_bytes({"empty": b"", "cut": data[:-50], "pages": data[:4] + b"\xff" * 400 + data[404:]}[damage])
    with pytest.raises(RunFailed, match=rf"^churn: {table}/2026-01-02\.parquet: cannot be read"):
        project.backfill()


@pytest.mark.parametrize(
    ("positive", "negative"), [("TRUE", "FALSE"), ("Yes", " no "), ("1.0", "0.0"), ("1,0", "0"), (" Y", "n")]
)
def test_label_spellings(project, positive, negative):
    file = project.write("a.csv", {"p": [0.9, 0.8, 0.1, 0.5], "y": [positive, "1", negative, "N/A"]})
    assert scorewatch.evaluate(file, "p", "y").select("n_positive", "n_negative", "auc").row(0) == (2, 1, 1)


def test_an_integer_id_joins_its_text(project):
    rows = cases(0)
    project.write("predictions/a.parquet", rows.drop("label"))
    project.write("outcomes/a.csv", rows.select(col("id").cast(pl.String).str.zfill(5), "label"))
    project.configure(monitor(outcomes={"source": "outcomes"})).backfill()
    assert project.table("metrics")["n_labelled"].to_list() == [40]


def test_a_new_date_format_reads_old_files_again(project):
    project.write("p.csv", cases(1).with_columns(ts=pl.lit("01/02/2026")))
    for date_format, date in (("month first", day(1)), ("day first", day(31))):
        project.configure(monitor({"source": "p.csv", "date_format": date_format}, OWN_LABEL)).backfill()
        assert project.table("metrics")["date"].to_list() == [date]


def test_csv_output_holds_no_formula_and_keeps_numbers(project):
    values = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "-5"]
    project.write("p.csv", cases(0).with_columns(region=pl.Series(values * 8)))
    project.configure(monitor({"source": "p.csv"}, OWN_LABEL, segments=["region"])).backfill()
    query = """select segment_value as "=x", -n_predictions / 16 as n from metrics where segment = 'region'"""
    header, *rows = csv.reader(io.StringIO(project.cli("sql", query, "--format", "csv").stdout))
    assert header == ["'=x", "n"]
    assert dict(rows) == dict.fromkeys(["'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", "-5"], "-0.5")


def refusal(project):
    """What a run says with 2 GB of memory and 30 s of processor time."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    done = project.cli("run", preexec_fn=cap, env=os.environ | {"POLARS_MAX_THREADS": "2"})
    assert done.returncode == 1, done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("churn", "message"),
    [
        (monitor(segments=["id"]), 'the segment "id" has over 1,000 values'),
        (monitor({"model": "id"}), 'column "id" has over 10,000 values'),
        (monitor(outcomes={"label": "id"}), 'column "id" has too many values'),
    ],
    ids=["segment", "model", "label"],
)
def test_an_id_in_the_wrong_role_is_refused(project, churn, message):
    assert message in refusal(project.write_days([0], rows=900_000).configure(churn))


def test_a_workbook_that_unpacks_too_far_is_refused(project):
    with zipfile.ZipFile(project.folder / "p.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet1.xml", "")
        book.infolist()[0].file_size = 3_000_000_000
    assert "p.xlsx: the workbook unpacks to over 1 GB" in refusal(
        project.configure(monitor({"source": "p.xlsx"}, OWN_LABEL))
    )


def test_a_stray_cell_far_from_the_table_is_refused(project):
    with xlsxwriter.Workbook(project.folder / "p.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "score")
        sheet.write("XFD1048576", "x")
    assert "reaches to cell XFD1048576" in refusal(project.configure(monitor({"source": "p.xlsx"}, OWN_LABEL)))
