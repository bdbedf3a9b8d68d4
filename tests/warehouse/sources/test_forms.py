"""Files as people save them give the clean file's rows, or a message that names the cause."""

import bz2
import datetime as dt
import gzip
import io
import lzma
import re
import zipfile

import odfdo
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

from scorewatch import ConfigError, DataError
from tests.warehouse.sources.reading import read

WANTED = {"ids": ("id",), "time": "ts", "score": "score", "segments": ("sales_region",), "label": "label"}
CLEAN = """id,ts,sales_region,score,label
007,2026-01-13 09:30:00,Zürich,0.25,1
008,2026-01-14 21:00:00,NA,0.123,0
#9,2026-02-01 00:00:00,,,
"""
ROWS = [
    ("#9", None, dt.datetime(2026, 2, 1), None, None),
    ("007", "Zürich", dt.datetime(2026, 1, 13, 9, 30), 0.25, "1"),
    ("008", "NA", dt.datetime(2026, 1, 14, 21), 0.123, "0"),
]
SEMICOLONS = CLEAN.replace(",", ";")
FORMS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace("0.", "0,"),
    "quoted decimal commas": re.sub(r"0\.(\d+)", r'"0,\1"', CLEAN),
    "percentages": CLEAN.replace("0.25", "25%").replace("0.123", "12.3 %"),
    "percentages with commas": SEMICOLONS.replace("0.25", "25%").replace("0.123", "12,3\xa0%"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "title": "Scores; January, 2026\n\n" + CLEAN,
    "padded title": "Scores,,,,\n,,,,\n" + CLEAN,
    "export details": "Exported by;Ada\nRows;3\n" + SEMICOLONS,
    "separator line": "sep=;\n" + SEMICOLONS,
    "empty rows": "\n" + CLEAN.replace("\n008", "\n\n  \n,,,,\n008") + ",,,,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "index column": re.sub(r"(?m)^(?=.)", "0,", CLEAN).removeprefix("0"),
    "other headers": CLEAN.replace("id,ts,sales_region,score", " ID ,Ts,Sales Region,SCORE "),
    "all quoted": re.sub(r"(?m)^(.+)$", r'"\1"', CLEAN.replace(",", '","')),
    "padded cells": CLEAN.replace("007,", " 007 , ").replace("Zürich,0.25", " Zürich\xa0, 0.25 "),
    "accents apart": CLEAN.replace("ü", "u\u0308"),
    **{f"missing as {word}": CLEAN.replace(",,,", f",,{word},") for word in ("NA", "#N/A", "NULL", "nan", "-", "\\N")},
}


def rows_of(file, **settings):
    return read(file, settings, **WANTED).drop("utc").rows()


def write(folder, text, name="scores.csv"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder / name


def column(folder, values, kind, name="scores.csv", **settings):
    file = write(folder, "n;value\n" + "".join(f"{n:06};{value}\n" for n, value in enumerate(values)), name)
    return read(file, settings, ids=("n",), **{kind: "value"})["utc" if kind == "time" else kind].to_list()


@pytest.mark.parametrize("form", FORMS)
def test_forms_give_the_clean_rows(tmp_path, form):
    assert rows_of(write(tmp_path, FORMS[form])) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(tmp_path, encoding):
    assert rows_of(write(tmp_path, FORMS["CRLF"].encode(encoding))) == ROWS


def test_an_accent_and_a_fraction_after_50000_plain_rows(tmp_path):
    file = write(tmp_path, ("score,city\n" + "1,Bern\n" * 50_000 + "0.7,Zürich\n").encode("cp1252"))
    assert read(file, score="score", segments=("city",)).row(-1) == ("Zürich", 0.7)


def test_stated_encoding_and_delimiter(tmp_path):
    file = write(tmp_path, CLEAN.replace("Zürich", "Łódź").replace(",", "~").encode("cp1250"))
    assert rows_of(file, encoding="cp1250", delimiter="~")[1][1] == "Łódź"


def zipped(data):
    with zipfile.ZipFile(sink := io.BytesIO(), "w") as archive:
        archive.writestr("scores.csv", data)
    return sink.getvalue()


PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zip": zipped}
PACKERS["zst"] = lambda data: pa.compress(data, "zstd", asbytes=True)


@pytest.mark.parametrize("suffix", PACKERS)
def test_compressed_files(tmp_path, suffix):
    packed = PACKERS[suffix](FORMS["tabs"].encode("utf-16"))
    assert rows_of(write(tmp_path, packed, f"scores.TSV.{suffix}")) == ROWS
    with pytest.raises(DataError, match=rf"cut\.csv\.{suffix}: cannot be unpacked"):
        rows_of(write(tmp_path, packed[:-20], f"cut.csv.{suffix}"))


EVENING, DAY = dt.datetime(2026, 1, 31, 21, 5), dt.datetime(2026, 1, 31)


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        (DAY, ["2026-01-31", "2026/1/31", "2026.01.31", "20260131", "31/01/2026", "31.1.2026", " 2026-01-31 "]),
        (DAY, ["31 Jan 2026", "31-JAN-26", "31JAN2026", "January 31, 2026", "Sat, 31st January 2026", "1/31/26"]),
        (EVENING, ["2026-01-31T21:05", "2026-01-31 21:05:00,000", "2026-01-31 09:05:00 PM", "1/31/2026 9:05 pm"]),
        (EVENING, ["31JAN2026:21:05:00", "20260131210500", "202601312105", "Jan 31, 2026 at 9:05\u202fPM"]),
        (EVENING, ["2026-01-31T21:05:00Z", "2026-02-01 02:35+05:30", "2026-01-31 16:05:00.000 -0500"]),
        (EVENING, ["2026-01-31 16:05:00 America/New_York", "Sat, 31 Jan 2026 21:05:00 GMT", "2026-01-31 21:05:00 UTC"]),
        (EVENING, ["1769893500", "1769893500.0", "1769893500000", "1769893500000000", "1769893500000000000"]),
        (dt.datetime(2026, 1, 31, 0, 5), ["1/31/2026 12:05 AM"]),
    ],
)
def test_dates_in_the_usual_spellings(tmp_path, expected, spellings):
    assert column(tmp_path, [*spellings, "NA"], "time") == [expected] * len(spellings) + [None]


@pytest.mark.parametrize(
    ("value", "date_format", "expected"),
    [
        ("01/02/2026", "day first", dt.datetime(2026, 2, 1)),
        ("01/02/2026", "month first", dt.datetime(2026, 1, 2)),
        ("01/02/2026 09:30", "%d/%m/%Y", dt.datetime(2026, 2, 1, 9, 30)),
        ("26-01-31", "year first", DAY),
        ("31/01/26", "day first", DAY),
        ("46053.87847222222", "spreadsheet", EVENING),
        ("202601", "%Y%m", dt.datetime(2026, 1, 1)),
        ("2026013121", "%Y%m%d%H", dt.datetime(2026, 1, 31, 21)),
    ],
)
def test_ambiguous_dates_name_the_key_that_settles_them(tmp_path, value, date_format, expected):
    with pytest.raises(DataError, match=rf'scores\.csv, line 2: column "value" holds "{value}".*`date_format`'):
        column(tmp_path, [value], "time")
    assert column(tmp_path, [value], "time", date_format=date_format) == [expected]


@pytest.mark.parametrize("value", ["2026-02-30", "soon", "2026-01-31 09:30:00 IST", "2026-01-31 25:00", "9:30"])
def test_what_is_no_time_is_refused(tmp_path, value):
    with pytest.raises(DataError, match=f'line 3: column "value" holds "{value}", which is not a date'):
        column(tmp_path, ["2026-01-31", value], "time")


def test_one_order_of_day_and_month_holds_across_files_and_nights(tmp_path):
    write(tmp_path, "ts\n13/01/2026\n", "a.csv")
    write(tmp_path, "ts\n2026-01-20\n", "b.csv")
    write(tmp_path, "ts\n01/02/2026\n", "c.csv")
    assert read(tmp_path, only="c.csv", time="ts")["local"].to_list() == [dt.datetime(2026, 2, 1)]
    write(tmp_path, "ts\n02/14/2026\n", "d.csv")
    with pytest.raises(
        DataError, match=r'day first \("13/01/2026" in .*a\.csv.*month first \("02/14/2026" in .*d\.csv'
    ):
        read(tmp_path, only="d.csv", time="ts")


@pytest.mark.parametrize(("number", "local"), [(20260131, DAY), (1769893500, dt.datetime(2026, 2, 1, 6, 5))])
def test_integer_times_in_parquet(tmp_path, number, local):
    pl.DataFrame({"ts": [number]}).write_parquet(tmp_path / "a.parquet")
    assert read(tmp_path, time="ts", zone="Asia/Tokyo")["local"].to_list() == [local]


def test_only_times_without_a_zone_take_the_sources(tmp_path):
    file = write(tmp_path, "ts\n2026-01-31\n2026-01-31 09:00:00\n2026-01-31 12:00:00Z\n")
    found = read(file, time="ts", zone="Europe/Paris", source_zone="UTC")
    assert found["local"].dt.hour().to_list() == [0, 10, 13]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1,234", "0,5", "1.020", "1.234,5", "\N{MINUS SIGN}2"], [1.234, 0.5, 1020, 1234.5, -2]),
        (["1,234", "0.5", "1.020", "1,234.5", "1 234", "1e-3"], [1234, 0.5, 1.02, 1234.5, 1234, 0.001]),
        (["0,5", "0.25", "1.020"], [0.5, 0.25, 1.02]),
    ],
)
def test_a_column_shows_its_decimal_mark(tmp_path, values, expected):
    assert column(tmp_path, values, "score") == expected


def test_an_ambiguous_comma_names_its_key(tmp_path):
    with pytest.raises(DataError, match=r'line 3: column "value" holds "1,234".*`decimal`'):
        column(tmp_path, ["980", "1,234"], "score")
    assert column(tmp_path, ["1,234"], "score", decimal=",") == [1.234]
    assert column(tmp_path, ["1,234"], "score", decimal=".") == [1234]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ": the file is empty"),
        (b"\x89PNG\r\n\x1a\n\x00\x81\x90", ": this is not"),
        (CLEAN.encode("utf-16-le").replace(b"\xfc", b"u"), ": this is not a table of text.*`encoding`"),
        (CLEAN + "10,2026-01-01\n", ', line 5: the row that starts "10" has 2 cells, but the header has 5'),
        (CLEAN.replace("0.123", "0,123"), ", line 3: .* has 6 cells"),
        (CLEAN.replace("NA", '"NA'), ", line 3: a quote is not closed"),
        (CLEAN.replace("0.123", "#DIV/0!"), ', line 3: column "score" holds "#DIV/0!", which is not a number'),
        (CLEAN.replace("0.123", "%"), ', line 3: column "score" holds "%", which is not a number'),
        (CLEAN.replace("008", "1.23457E+15"), ", line 3: .* a spreadsheet has shortened"),
        (CLEAN + "Total,,,0.37,1\n", ", line 5: .* a row of totals"),
        (CLEAN.replace("label", "label,Score"), ': two columns are named "Score"'),
        (CLEAN.replace("score", "scores"), ': there is no column "score".* Did you mean "scores"'),
        (CLEAN + "x" * 2_100_000, r"(, line \d)?: the line is over 2,000,000 bytes"),
        (CLEAN + "1,,,,\n" * 200 + "x" * 5_000_000, ", line 205: the line is over 2,000,000 bytes"),
        (CLEAN + "1,,,,\n" * 200 + "x" * 33_000_000, ": the line is over 2,000,000 bytes"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_a_bad_file_among_good_ones_is_named(tmp_path, text, message):
    write(tmp_path, CLEAN, "a.csv")
    write(tmp_path, text, "b.csv")
    write(tmp_path, CLEAN, "c.csv")
    with pytest.raises(DataError, match=rf"b\.csv{message}"):
        rows_of(tmp_path)


def test_ids_keep_their_zeros_and_lose_a_floats_point(tmp_path):
    file = write(tmp_path, "id,country\n007,NA\n7.0,NA\n7.10,NA\nNULL,NA\n")
    assert read(file, ids=("id",))["id0"].to_list() == ["007", "7", "7.10", None]
    assert read(file, ids=("country", "id"))["id0"].to_list() == ["NA"] * 4


def test_a_folder_leaves_out_what_is_not_data_and_reads_partitions(tmp_path):
    for name in ("city=S%C3%A3o%2FPaulo/a.csv", "city=__HIVE_DEFAULT_PARTITION__/b.csv.txt"):
        write(tmp_path, "score\n0.5\n", f"it's [a] folder/{name}")
    for name in ("_SUCCESS", "README.txt", "~$a.xlsx", "_temporary/c.csv", ".d.csv"):
        write(tmp_path, "junk", f"it's [a] folder/{name}")
    found = read(tmp_path / "it's [a] folder", score="score", segments=("city",))
    assert found.rows() == [("São/Paulo", 0.5), (None, 0.5)]


def test_a_glob_takes_what_it_matches_but_locks_and_unfinished_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.csv", "_b.csv", "~$a.csv", "_temporary/c.csv", "_SUCCESS"):
        write(tmp_path, "score\n0.5\n", name)
    (tmp_path / "gone.csv").symlink_to("nowhere")
    assert [len(read(source, score="score")) for source in (".", "**/*", "_temporary/*.csv")] == [1, 2, 1]


def test_an_endless_line_is_not_unpacked(tmp_path):
    with pytest.raises(DataError, match=r"a\.csv\.gz: the line is over"):
        rows_of(write(tmp_path, gzip.compress(b"x" * 2**23) * 5_000, "a.csv.gz"))


SQL_TABLE = """id;amount;active;code;opened;version;note
007;99,5;TRUE;007;13/01/2026;1.10;
008;1000;false;12;01/02/2026;1.1;
009;NA;true;7;02/03/2026;NA;
"""


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("amount > 100", ["008"]),
        ("active", ["007", "009"]),
        ("NOT Active AND amount BETWEEN 1 AND 1e4", ["008"]),
        ("code = '007'", ["007"]),
        ("opened >= '2026-02-01'", ["008", "009"]),
        ("version IN ('1.10', 'NA')", ["007", "009"]),
        ("note IS NULL AND coalesce(note > 3, amount IS NULL)", ["009"]),
    ],
)
def test_user_sql_computes_with_types_and_names_keep_their_spelling(tmp_path, condition, ids):
    file, wanted = write(tmp_path, SQL_TABLE), {"ids": ("id",), "segments": ("version",)}
    versions = {"007": "1.10", "008": "1.1", "009": "NA"}
    expected = [(each, versions[each]) for each in ids]
    assert read(file, observable=condition, **wanted).filter("observable").drop("observable").rows() == expected
    assert read(file, {"query": f"from source where {condition};"}, **wanted).rows() == expected


def test_a_query_sees_all_files_and_follows_aliases(tmp_path):
    write(tmp_path, "id,amount,v\n1,9,1.10\n", "a.csv")
    write(tmp_path, "ID,Amount,v\n2,10,1.20\n", "b.csv")
    query = "from (select id, amount as a, v as model from source) qualify a = max(a) over ()"
    assert read(tmp_path, {"query": query}, ids=("id",), model="model").rows() == [("2", "1.20")]


@pytest.mark.parametrize(
    "query", ["select nope from source", "from source; drop table x", "copy source to 'x'", "from"]
)
def test_a_bad_query_names_its_key(tmp_path, query):
    with pytest.raises(ConfigError, match=r"`query` in \[monitors.churn\] fails"):
        rows_of(write(tmp_path, CLEAN), query=query)


def test_a_bad_cell_in_a_condition_is_named(tmp_path):
    with pytest.raises(DataError, match='line 3: column "amount" holds "lots"'):
        read(write(tmp_path, "id,amount\n1,5\n2,lots\n"), ids=("id",), observable="amount > 1")


JSON_LINES = """{"id": "#9", "ts": "2026-02-01"}
{"id": "007", "ts": "2026-01-13T09:30:00", "Sales Region": "Zürich", "score": 0.25, "label": 1, "more": {"a": [1]}}

{"label": 0, "id": "008", "ts": "2026-01-14 21:00", "Sales Region": "NA", "score": "12.3%"}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_lines_with_keys_left_out(tmp_path, encoding):
    write(tmp_path, JSON_LINES.replace("\n", "\r\n").encode(encoding), "a.jsonl")
    write(tmp_path, "", "b.jsonl")
    assert rows_of(tmp_path) == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (JSON_LINES + '{"id": "10", "ts', "line 5: this is not one JSON object"),
        ('[\n{"id": 1}\n]', "line 1: this is not one JSON object"),
        (JSON_LINES.replace("12.3%", "high"), 'line 4: column "score" holds "high"'),
        (JSON_LINES.replace('"score": "', '"Score": "'), "also written in another case"),
    ],
    ids=["cut", "array", "cell", "case"],
)
def test_bad_json_lines(tmp_path, text, message):
    with pytest.raises(DataError, match=rf"a\.jsonl.*{message}"):
        rows_of(write(tmp_path, text, "a.jsonl"))


def test_a_bad_date_pattern_is_the_fault_of_the_config(tmp_path):
    with pytest.raises(ConfigError, match=r"`date_format` in \[monitors.churn\] is not a pattern .*%Q"):
        rows_of(write(tmp_path, CLEAN), date_format="%d/%Q")


def workbook(file, **sheets):
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            fill(book.add_worksheet(name), rows)
    return file


def fill(sheet, rows):
    for number, row in enumerate(rows, 2):
        sheet.write_row(number, 1, row)


SHEET = [["Scores"], [], ["ID", "Sales Region", "ts", "score", "label"], *ROWS[:2], [], ROWS[2]]


def test_a_workbook_with_macros(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsm", {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        book.add_vba_project(io.BytesIO(b"never run"), is_stream=True)
        fill(book.add_worksheet(), SHEET)
    assert rows_of(tmp_path / "a.xlsm") == ROWS


def test_an_opendocument_workbook(tmp_path):
    book = odfdo.Document("spreadsheet")
    book.body.get_table(0).set_values([list(row) or [None] for row in SHEET], coord="B3")
    book.save(tmp_path / "a.ods")
    assert rows_of(tmp_path / "a.ods") == ROWS


def test_a_workbook_with_a_title_and_a_cover_sheet(tmp_path):
    assert rows_of(workbook(tmp_path / "a.xlsx", Cover=[["For the committee"]], Empty=[], Data=SHEET)) == ROWS


def test_numbers_beside_text_in_a_sheet_keep_every_digit(tmp_path):
    rows = [["id", "score", "ts"], [1, 0.1234567890123, DAY], [2, "n/a", "NA"], [3, 1e-12, EVENING]]
    found = read(workbook(tmp_path / "a.xlsx", Data=rows), ids=("id",), score="score", time="ts")
    assert found.select("id0", "score", "local").rows() == [
        (1, 0.1234567890123, DAY),
        (2, None, None),
        (3, 1e-12, EVENING),
    ]


def test_two_sheets_that_fit_need_a_choice(tmp_path):
    file = workbook(tmp_path / "a.xlsx", January=SHEET[:3], February=SHEET)
    with pytest.raises(DataError, match=r'"January", "February"\. Set `sheet`'):
        rows_of(file)
    with pytest.raises(DataError, match='Did you mean "February"'):
        rows_of(file, sheet="Febuary")
    assert rows_of(file, sheet="february") == ROWS
    assert rows_of(file, sheet="January") == []


def test_a_file_that_is_no_workbook(tmp_path):
    with pytest.raises(DataError, match=r"a\.xlsx: not a readable workbook"):
        rows_of(write(tmp_path, CLEAN, "a.xlsx"))


def test_extra_columns_of_each_kind(tmp_path):
    extras = (("n", "amount", "number"), ("class", "version", "text"), ("decision", "amount > 100", "condition"))
    extras += tuple((f"feature{i}", own, "feature") for i, own in enumerate(["amount", "code", "note"]))
    assert read(write(tmp_path, SQL_TABLE), ids=("id",), extras=extras).drop("id0").to_dict(as_series=False) == {
        "decision": [False, True, None],
        "n": [99.5, 1000, None],
        "class": ["1.10", "1.1", "NA"],
        "feature0": [99.5, 1000, None],
        "feature1": ["007", "12", "7"],
        "feature2": [None] * 3,
    }
    with pytest.raises(ConfigError, match=r"`decision` in .* is not a SQL condition"):
        read(tmp_path, ids=("id",), extras=(("decision", "amount >", "condition"),))
