"""Projects with a known fault, and servers on loopback that receive their alerts."""

import json
import threading
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import polars as pl
from polars import col

from benchmarks import alerts_scenarios
from benchmarks.alerts_scenarios import Scenario, simulate
from scorewatch import alerts
from tests.project import FIRST_DAY, day

OFFSET = (col("day") - FIRST_DAY).dt.total_days()


def model(days=70, rows=1_500, seed=0, name="v1", **traits):
    """One model's rows from day 0. A `drop`, `shift` or `kept` begins on day 45."""
    scenario = replace(Scenario(rows if callable(rows) else lambda _: rows, days, fault_day=45), **traits)
    found = simulate(scenario, np.random.default_rng(seed))
    return found.with_columns(col("day") + (FIRST_DAY - alerts_scenarios.FIRST_DAY), model=pl.lit(name))


def during(first, last=10_000):
    return OFFSET.is_between(first, last)


def changed(rows, where, **columns):
    return rows.with_columns(pl.when(where).then(new).otherwise(name).alias(name) for name, new in columns.items())


def broken(rows, where):
    """Scores that look as before, but belong to other rows."""
    return changed(rows, where, score=col("score").shuffle(seed=1))


def one_table(outcomes=(), **settings):
    return {
        "predictions": {"source": "rows.parquet", "time": "day", "score": "score", "model": "model"},
        "outcomes": None if outcomes is None else {"label": "label"} | dict(outcomes),
    } | settings


def judged(project, rows, as_of=None, **settings):
    """The alerts after one run over `rows`, by default on the day after they end."""
    project.configure(one_table(**settings)).write("rows.parquet", rows)
    project.run(as_of or rows.select(OFFSET.max()).item() + 1)
    return alerts(project.config)


def spans(incidents, *columns, **equal_to):
    """Each incident's `columns`, then its opening and closing as offsets."""
    offsets = ((col(name) - day(0)).dt.total_days() for name in ("opened", "closed"))
    return (incidents.filter(**equal_to) if equal_to else incidents).select(*columns, *offsets).rows()


class Webhook(HTTPServer):
    SECRET = "s3cr3t-path"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.status, self.messages = 200, []
        self.url = f"json://user:hunter2@127.0.0.1:{self.server_port}/{self.SECRET}"


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200:
            self.server.messages.append(message)
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(self.path.encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with Webhook() as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
