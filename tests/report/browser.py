"""A report open in headless Chromium, and the projects that the tests look at."""

import shutil

import polars as pl

import scorewatch
from scorewatch.configs.load import load_config
from scorewatch.warehouse.history import History
from tests.project import cases, day, monitor

HOSTILE = "</script><b>x</b>"
AS_SHOWN = 0.000501
WHOLE_DAYS = "grain = 'day' AND segment = 'all'"
OFFLINE = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"


def launch(playwright):
    found = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    assert found, "Put Chromium on PATH."
    return playwright.chromium.launch(executable_path=found, args=[f"--{flag}" for flag in OFFLINE.split()])


class Report:
    def __init__(self, page):
        self.page = page

    def text(self, selector):
        return self.page.locator(selector).first.inner_text()

    def shows(self, selector):
        return self.page.locator(selector).first.is_visible()

    def choose(self, **labels):
        for menu, label in labels.items():
            self.page.select_option("#" + menu.replace("_", "-"), label=label)
            self.wait()

    def wait(self):
        self.page.wait_for_selector("#detail[aria-busy=false]")

    def options(self, menu):
        return self.page.locator(f"#{menu} option").all_text_contents()

    def period(self, start, end, prefix=""):
        self.page.fill(f"#{prefix}from", str(day(start)))
        self.page.fill(f"#{prefix}to", str(day(end)))

    def rows(self, selector):
        """A table's rows, each a dict by column title."""
        read = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.replace(/\\s+/g, ' ').trim()))"
        titles, *rows = self.page.locator(f"{selector} tr").evaluate_all(read)
        return [dict(zip(titles, row, strict=True)) for row in rows if len(row) == len(titles)]

    def figures(self):
        return {row["Metric"]: row for row in self.rows("#figures")}

    def matrix(self, selector):
        return tuple(whole(self.text(f"{selector} .{cell} b")) for cell in ("tp", "fp", "fn", "tn"))

    def traces(self, chart):
        read = "chart => chart.data.map(({name, x, y}) => ({name, x, y}))"
        return {trace["name"]: trace for trace in self.page.eval_on_selector(f"#{chart}", read)}


def between(start, end):
    return f"date BETWEEN '{day(start)}' AND '{day(end)}'"


def whole(text):
    return int(text.replace(",", ""))


def number(text):
    value = float(text.replace("\N{MINUS SIGN}", "-").replace(",", "").removesuffix("%").removeprefix("≈"))
    return value / 100 if text.endswith("%") else value


def write_contest(project, days=45):
    """Three models: `good`, its near `twin`, and `fading`, which turns to noise in one segment on day 35."""
    rows = pl.concat(cases(offset, 200) for offset in range(days))
    rows = rows.with_columns(pl.col("region").replace("south", HOSTILE))
    score, noise = pl.col("score"), pl.col("score").shuffle(seed=1)
    broken = (pl.col("ts") >= day(35)) & (pl.col("region") == HOSTILE)
    scores = {
        "good": score,
        "twin": (0.99 * score + 0.01 * noise).round(4),
        "fading": pl.when(broken).then(noise).otherwise(score),
    }
    predictions = pl.concat(rows.with_columns(score=each, model=pl.lit(name)) for name, each in scores.items())
    project.write("predictions/all.parquet", predictions.drop("label"))
    project.write("outcomes/all.parquet", rows.select("id", "label", known="ts"))
    settings = {"grains": ["day", "week"], "segments": ["region"], "thresholds": [0.3, {"top": 0.1}]}
    return project.configure(monitor({"model": "model"}, {"time": "known", "horizon": "3 days"}, **settings))


def store_alerts(project, *incidents):
    """Put these in place of the incidents that the rules found."""
    usual = {"monitor": "churn", "model": "churn", "grain": "day", "segment": "all", "segment_value": "all"}
    usual |= {"metric": "auc", "rule": "ranking", "severity": "warning", "closed": None, "message": "It moved."}
    history = History(project.history)
    with history.lock(), history.transaction() as change:
        rows = pl.DataFrame([usual | incident for incident in incidents], infer_schema_length=None)
        for name in load_config(project.config).monitors:
            own = rows.filter(monitor=name) if incidents else rows
            history.write(change, "alerts", history.file("alerts", name), own)


def sql(project, query):
    return scorewatch.sql(query, project.config)
