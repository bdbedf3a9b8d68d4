"""A report open in headless Chromium, and ways to compare what it shows with history."""

import shutil

import scorewatch
from tests.project import day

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
        found = self.page.locator(selector)
        assert found.count(), f"{selector} is not in the page, so it would pass for hidden."
        return found.first.is_visible()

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


def sql(project, query):
    return scorewatch.sql(query, project.config)
