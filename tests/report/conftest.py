import pytest
from playwright.sync_api import sync_playwright

import scorewatch
from tests.project import Project, day
from tests.report.browser import Report, launch
from tests.report.projects import CHANGE, DAYS, store_alerts, write_every_kind


@pytest.fixture(scope="session")
def kinds(tmp_path_factory):
    project = write_every_kind(Project(tmp_path_factory.mktemp("kinds")))
    project.run(DAYS)
    incidents = [
        ("contest", "old", "feature_drift", "feature_psi"),
        ("delivery", "delivery", "error", "rmse"),
        ("graded", "graded", "ranking", "auc"),
        ("routing", "routing", "not_yet_invented", "some_figure"),
        ("sampled", "sampled", "cuts", "precision"),
    ]
    keys = ("monitor", "model", "rule", "metric")
    store_alerts(project, *(dict(zip(keys, each, strict=True), opened=day(CHANGE)) for each in incidents))
    scorewatch.report(project.config, as_of=day(DAYS))
    return project


# Playwright keeps an event loop running, which must not outlast the module that uses it.
@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def visit(chromium):
    """Opens a report. The test fails if the page logs anything, shows a broken figure or asks for another file."""
    pages, problems = [], []

    def opened(path, width=1280, **options):
        page, address = chromium.new_page(viewport={"width": width, "height": 800}, **options), path.as_uri()
        pages.append(page)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("request", lambda request: request.url == address or problems.append(request.url))
        page.goto(address)
        if options.get("java_script_enabled", True):
            page.wait_for_selector("#loading", state="detached")
        return Report(page)

    yield opened
    for page in pages:
        text = page.inner_text("body")
        problems += [word for word in ("NaN", "undefined", "null", "None", "[object") if word in text]
        page.close()
    assert problems == []
