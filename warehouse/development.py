"""A development sample that serves as a monitor's reference."""

from dataclasses import replace

from scorewatch.configs.schema import Config
from scorewatch.warehouse.engine import Engine
from scorewatch.warehouse.fields import Fields
from scorewatch.warehouse.labels import LabelRules
from scorewatch.warehouse.sources.base import Wanted, column_key
from scorewatch.warehouse.sources.columns import Columns
from scorewatch.warehouse.sources.opening import open_source
from scorewatch.warehouse.sources.reader import Reader


class Development:
    def __init__(self, config: Config, name: str, engine: Engine) -> None:
        self._monitor, self._folder, self._engine = config.monitors[name], config.folder, engine
        assert self._monitor.reference is not None
        self._sample, self._section = self._monitor.reference, f"[monitors.{name}.reference]"
        self._fields = Fields.of(name, self._monitor)
        self._whole = self._reader(Columns(self._section))

    @property
    def versions(self) -> dict[str, str]:
        """Empty if the sample is gone."""
        return self._whole.versions

    def open(self) -> tuple[Reader, Fields]:
        """The sample must have scores. Of the monitor's other columns, it is read for those that it has."""
        monitor, sample, fields = self._monitor, self._sample, self._fields
        present = set(map(column_key, self._columns()))

        def kept(name: str | None) -> str | None:
            return name if name and column_key(name) in present else None

        rules = None
        if label := sample.label or kept(fields.rules and fields.rules.column):
            positive, unlabelled = (fields.rules.positive, fields.rules.unlabelled) if fields.rules else (None, [])
            rules = LabelRules(
                label,
                sample.positive or positive,
                unlabelled,
                f"set `positive` in {self._section}",
                "Empty those cells",
            )
        fields = Fields(
            fields.task,
            sample.score or fields.score,
            rules,
            duration=sample.duration or fields.duration,
            weight=kept(fields.weight),
            sample_weight=kept(fields.sample_weight),
            features=tuple(filter(kept, fields.features)),
        )
        model, segments = sample.model or kept(monitor.predictions.model), tuple(filter(kept, monitor.segments))
        columns = replace(self._whole.columns, model=model, segments=segments)
        return self._reader(fields.with_outcomes(fields.with_predictions(columns))), fields

    def _columns(self) -> list[str]:
        parts = list(self.versions)
        if self._whole.absence:
            raise self._whole.absence
        with self._whole.explaining():
            return list(self._whole.source.scans(parts[-1:], Wanted())[0].types)

    def _reader(self, columns: Columns) -> Reader:
        return Reader(open_source(self._sample, columns, self._folder, self._engine), columns, self._engine)
