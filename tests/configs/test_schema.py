import pytest

import scorewatch
from scorewatch.configs.load import load_config
from tests.project import day, monitor


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"timezone": "Paris"}, "not a time zone"),
        ({"schedule": "nightly"}, "cron line"),
        ({"histroy": "h"}, 'Did you mean "history"'),
        ({"monitors": {}}, "at least 1"),
        ({"monitors": {"a": monitor(), "A": monitor()}}, "differ only in case"),
        ({"churn": monitor(thresholds=[50])}, "score_type"),
        ({"churn": monitor(thresholds=[{"tpo": 0.1}])}, 'Did you mean "top"'),
        ({"churn": monitor(thresholds=[{"top": 10}])}, "less than or equal to 1"),
        ({"churn": monitor(grains=["hour"])}, "'day', 'week' or 'month'"),
        ({"churn": monitor(reference={"start": day(5), "end": day(1)})}, "before the start"),
        ({"churn": monitor({"time": None})}, r'\[monitors.churn.predictions\] needs the key "time"'),
        ({"churn": monitor({"id": None})}, "set `id` under predictions"),
        ({"churn": monitor(outcomes={"label": None})}, "both `time` and `horizon`"),
        ({"churn": monitor(outcomes={"horizon": 30})}, '"30 days"'),
    ],
)
def test_a_bad_config_says_how_to_mend_it(project, settings, message):
    with pytest.raises(scorewatch.ConfigError, match=message) as raised:
        load_config(project.configure(**settings).config)
    assert len(str(raised.value).splitlines()) == 1
