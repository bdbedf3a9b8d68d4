import email
import email.policy
import json
import logging
import os

import pytest
from aiosmtpd.controller import Controller

import scorewatch
from tests.alerting import Webhook, broken, changed, during, model, one_table, serving
from tests.servers import free_ports

LIMITS = [{"metric": "auc", "below": 0.62}]
ROWS = model(days=25, rows=400, prevalence=0.3)


@pytest.fixture
def hook():
    with serving() as server:
        yield server


def prepare(project, notify, rows=None, **settings):
    project.configure(one_table(limits=LIMITS, **settings), notify=notify)
    project.write("rows.parquet", broken(ROWS, during(10)) if rows is None else rows)


def test_a_run_sends_what_a_backfill_found_once(project, hook):
    prepare(project, [hook.url])
    project.backfill(end=14, as_of=15)
    assert hook.messages == []
    project.run(16)
    project.run(20)
    [sent] = hook.messages
    assert (sent["title"], sent["type"]) == ("scorewatch: alert on churn (auc)", "warning")
    assert sent["message"] == project.table("alerts")["message"][0]


def test_a_closed_incident_is_not_sent(project, hook):
    prepare(project, [hook.url], broken(ROWS, during(10, 12)))
    project.run(20)
    assert (len(project.table("alerts")), hook.messages) == (1, [])


def test_one_cause_is_one_message(project, hook):
    prepare(project, [hook.url, hook.url], broken(model(segments=3, prevalence=0.3), during(45)), segments=["region"])
    project.run(70)
    [sent] = hook.messages
    assert len(project.table("alerts")) > 2
    assert all(message in sent["message"] for message in project.table("alerts")["message"])


def test_a_webhook_that_is_down_gets_its_alert_on_the_next_run_once(project, hook):
    with serving() as flaky:
        prepare(project, [flaky.url, hook.url])
        flaky.status = 503
        with pytest.raises(scorewatch.RunFailed, match=r"target 1 \(json://\): it answered with HTTP status 503"):
            project.run(15)
        assert (len(project.table("metrics")), len(flaky.messages), len(hook.messages)) == (15, 0, 1)
        flaky.status = 200
        project.run(16)
        project.run(17)
        assert (len(flaky.messages), len(hook.messages)) == (1, 1)


@pytest.mark.parametrize("first_labelled", [8, 13], ids=["earlier", "later"])
def test_an_incident_that_late_labels_move_is_not_sent_again(project, hook, first_labelled):
    prepare(project, [hook.url])
    project.run(11)
    project.write("rows.parquet", broken(ROWS, during(first_labelled)))
    project.run(16)
    assert (len(project.table("alerts")), len(hook.messages)) == (1, 1)


@pytest.mark.parametrize("nights", [range(9, 25), [14, 24]], ids=["every night", "missed nights"])
def test_a_new_incident_is_sent_although_labels_lag(project, hook, nights):
    prepare(project, [hook.url], broken(ROWS, during(5, 8) | during(11)), outcomes={"delay": "7 days"})
    for as_of in nights:
        project.run(as_of)
    assert len(hook.messages) == 2


def test_a_stop_is_sent_again_after_late_data_cancelled_the_last_one(project, hook):
    prepare(project, [hook.url], ROWS.filter(during(0, 19)))
    project.run(21)
    project.write("rows.parquet", ROWS)
    project.run(22)
    project.run(26)
    assert [sent["type"] for sent in hook.messages] == ["failure", "failure"]


def test_a_failed_run_notifies_and_a_failed_backfill_does_not(project, hook):
    prepare(project, [hook.url], changed(ROWS, during(3, 3), score=7.0))
    for attempt in (project.backfill, lambda: project.run(10)):
        with pytest.raises(scorewatch.RunFailed):
            attempt()
    [sent] = hook.messages
    assert sent["title"] == "scorewatch: the nightly run failed"
    assert "score_type" in sent["message"]


def test_mail_keeps_markup_and_mentions_as_text(project):
    received = []

    class Inbox:
        async def handle_DATA(self, server, session, envelope):
            received.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    server = Controller(Inbox(), hostname="127.0.0.1", port=free_ports(1)[0], server_hostname="localhost")
    server.start()
    try:
        url = f"mailto://127.0.0.1:{server.port}?from=monitor@example.com&to=owner@example.com"
        prepare(project, [url], broken(model(days=15, name="<b>é</b> @everyone"), during(10)))
        project.run(15)
    finally:
        server.stop()
    [mail] = received
    assert mail.get_body(["html"]) is None
    assert "model <b>é</b> @\u200beveryone: auc was" in mail.get_body(["plain"]).get_content()


@pytest.mark.parametrize("trouble", ["refused", "down", "malformed"])
def test_no_secret_reaches_a_log_an_error_or_history(project, hook, caplog, monkeypatch, trouble):
    hook.status = 401
    urls = {
        "refused": hook.url,
        "down": hook.url.replace(str(hook.server_port), str(free_ports(1)[0])),
        "malformed": hook.url.replace("json", "jsno"),
    }
    prepare(project, [urls[trouble]])
    with caplog.at_level(logging.DEBUG), pytest.raises(scorewatch.RunFailed, match="target 1") as failure:
        project.run(15)
    hook.status = 200
    prepare(project, [hook.url])
    project.run(15)
    stored = b"".join(file.read_bytes() for file in project.history.rglob("*") if file.is_file())
    everything = f"{failure.value} {caplog.text} {stored} {project.table('runs').rows()} {hook.messages}"
    assert len(hook.messages) == 1
    assert Webhook.SECRET not in everything
    assert "hunter2" not in everything


def test_an_unset_variable_fails_the_run_and_spares_the_other_targets(project, hook):
    prepare(project, ["${SCOREWATCH_NO_SUCH_URL}", hook.url])
    with pytest.raises(scorewatch.RunFailed, match="Export SCOREWATCH_NO_SUCH_URL"):
        project.run(15)
    assert len(hook.messages) == 1


def test_the_command_sends_a_trial_message(project, hook):
    prepare(project, ["${HOOK}"])
    environment = os.environ | {"HOOK": hook.url}
    done = project.cli("alerts", "--test", env=environment)
    assert (done.returncode, [sent["type"] for sent in hook.messages]) == (0, ["info"])
    hook.status = 404
    done = project.cli("alerts", "--test", env=environment)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "target 1 (${HOOK})" in done.stderr


def test_the_command_lists_incidents(project):
    prepare(project, [], broken(ROWS, during(3, 4) | during(10)))
    assert project.cli("alerts", "--fail-on-alert").returncode == 1
    project.run(8)
    done = project.cli("alerts", "--fail-on-alert", "--format", "json")
    assert (done.returncode, [row["closed"] for row in json.loads(done.stdout)]) == (0, ["2026-01-06"])
    project.run(15)
    done = project.cli("alerts", "--open", "--fail-on-alert")
    assert done.returncode == 3
    assert done.stdout.count("below its limit of 0.62") == 1
