"""After any sequence of nights, history equals a fresh backfill."""

import random

import polars as pl
import pytest

from scorewatch.flows import plan
from tests.project import at, cases, day, monitor

EDITS = {
    "thresholds": [[0.5], [0.2, {"top": 0.3}]],
    "grains": [["day"], ["day", "week", "month"], ["week"]],
    "segments": [[], ["region"]],
    "features": [[], ["region", "score"]],
    "champion": [None, "b"],
    "bins": [None, [0.3, 0.6]],
    "reference": [None, {"start": day(2), "end": day(9)}],
    "higher_is_positive": [True, False],
}
OUTCOME_EDITS = [
    {},
    {"horizon": "6 days"},
    {"horizon": "2 weeks", "delay": "1 day"},
    {"horizon": "4 days", "label": None},
]


class World:
    """Sources that change at random, without ever losing a prediction or a label."""

    def __init__(self, project, rng):
        self.project, self.rng, self.today, self.files, self.serial = project, rng, 3, {}, 0
        self.settings, self.outcomes, self.zone, self.unlabelled, self.labelled = {}, {}, "UTC", [], []
        self.predictions_arrive()
        self.outcomes_arrive()

    def predictions_arrive(self):
        self.serial += 1
        offset = self.rng.choice([self.today - 1, self.today - 1, self.today + 1, self.rng.randrange(-2, self.today)])
        rows = cases(offset, self.rng.randint(2, 20)).with_columns(pl.col("id") + self.serial * 1_000)
        models = self.rng.choice([["a"], ["a", "b"], ["b", "c"]])
        self.deliver("predictions", pl.concat(rows.drop("label").with_columns(model=pl.lit(model)) for model in models))
        self.unlabelled += [(id, offset) for id in rows["id"]]

    def predictions_are_sent_again(self):
        self.deliver(
            "predictions", self.rng.choice([rows for name, rows in self.files.items() if name.startswith("p")])
        )

    def outcomes_arrive(self):
        self.rng.shuffle(self.unlabelled)
        half = len(self.unlabelled) // 2
        self.label(self.unlabelled[half:])
        self.labelled += self.unlabelled[half:]
        del self.unlabelled[half:]

    def outcomes_are_corrected(self):
        self.label(self.rng.sample(self.labelled, min(5, len(self.labelled))))

    def outcome_file_is_rewritten(self):
        name = self.rng.choice([name for name in self.files if name.startswith("o")])
        self.files[name] = self.files[name].with_columns(label=1 - pl.col("label"))
        self.project.write(name, self.files[name])

    def files_are_compacted(self):
        table = self.rng.choice(["predictions", "outcomes"])
        names = [name for name in self.files if name.startswith(table)]
        for name in names:
            (self.project.folder / name).unlink()
        self.deliver(table, pl.concat(self.files.pop(name) for name in names))

    def config_is_edited(self):
        key = self.rng.choice(list(EDITS))
        self.settings[key] = self.rng.choice(EDITS[key])

    def labelling_is_edited(self):
        self.outcomes, self.zone = self.rng.choice(OUTCOME_EDITS), self.rng.choice(["UTC", "Asia/Tokyo"])

    def range_is_backfilled(self):
        start = self.rng.randrange(self.today)
        self.configure().backfill(start=start, end=start + 3, as_of=self.today)

    def night(self):
        self.today += self.rng.choice([0, 1, 1, 2, 9])
        assert self.configure().run(self.today)[0].frozen_days == 0

    def label(self, chosen):
        self.serial += 1
        rows = [
            (id, self.rng.randint(0, 1), at(offset + self.rng.randint(0, 12)).replace(microsecond=self.serial))
            for id, offset in chosen
        ]
        self.deliver(
            "outcomes",
            pl.DataFrame(rows, schema={"id": pl.Int64, "label": pl.Int64, "seen": pl.Datetime}, orient="row"),
        )

    def deliver(self, table, rows):
        self.serial += 1
        self.files[name := f"{table}/{self.serial}.parquet"] = rows
        self.project.write(name, rows)

    def configure(self):
        tables = {"model": "model", "timezone": "UTC"}, {"time": "seen", "timezone": "UTC"} | self.outcomes
        return self.project.configure(monitor(*tables, **self.settings), timezone=self.zone)


STEPS = {
    World.predictions_arrive: 5,
    World.predictions_are_sent_again: 1,
    World.outcomes_arrive: 4,
    World.outcomes_are_corrected: 1,
    World.outcome_file_is_rewritten: 1,
    World.files_are_compacted: 1,
    World.config_is_edited: 2,
    World.labelling_is_edited: 1,
    World.range_is_backfilled: 1,
    World.night: 5,
}


@pytest.mark.parametrize("seed", [*range(6), 38])
def test_history_equals_a_fresh_backfill(project, monkeypatch, seed):
    if seed % 2:
        monkeypatch.setattr(plan, "ROUND_WINDOWS", 1)
    rng = random.Random(seed)
    world = World(project, rng)
    for _ in range(2):
        for step in rng.choices(list(STEPS), list(STEPS.values()), k=16):
            step(world)
        world.night()
        project.assert_equals_fresh_backfill(world.today)
        assert project.plan(world.today).is_empty()
