"""Files in, students and alerts out, with no broker."""

import json
import signal
import subprocess
import sys
from unittest.mock import Mock

import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

from earlybell.cli import app
from earlybell.cli.scorer import Scorer
from earlybell.log.journal import Journal
from tests.programs import ROOT, eventually


def click(number, student="s1", time="2025-03-03T10:00:00Z", **fields):
    return {
        "id": f"c{number}",
        "type": "activity",
        "time": time,
        "course": "BIO",
        "student": student,
        **fields,
    }


def test_help_imports_nothing_heavy():
    probe = "import sys, earlybell.cli; print({'torch', 'numpy', 'faust'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", probe], cwd=ROOT, text=True) == "set()\n"


def test_a_real_course_gives_its_students_and_alerts(aaa_embedded):
    students, alerts = aaa_embedded.rows("students"), aaa_embedded.rows("alerts")
    assert list(students[0])[:5] == ["course", "student", "enrolled", "risk", "activity"]
    assert (len(students), sum(int(row["activity"]) for row in students)) == (365, 598_158)
    assert {row["enrolled"] for row in students} == {"true", "false"}
    assert list(alerts[0])[:6] == ["id", "course", "student", "time", "risk", "reasons"]
    assert len(alerts) > 50 and all(alert["reasons"] for alert in alerts)
    assert {"never_started", "stopped", "missed_work", "low_marks"} <= {
        alert["kind"] for alert in alerts
    }
    assert len(json.loads(aaa_embedded("alerts", "--format", "json").stdout)) == len(alerts)
    assert "risk" not in aaa_embedded("students").stdout.splitlines()[0], (
        "the starter gives no probability"
    )


def test_a_killed_ingest_and_a_repeated_one_give_the_same_result(earlybell, aaa_embedded, shared):
    ingest = "ingest", shared / "data/oulad", "--course", "AAA-2014J"
    earlybell.data.mkdir()
    journal = Journal(earlybell.data)
    for has_got_far_enough in lambda: journal.end() > 3, (earlybell.data / "agents.lock").exists:
        process = earlybell.start(*ingest)
        eventually(has_got_far_enough)
        process.send_signal(signal.SIGKILL)
        assert process.wait() == -signal.SIGKILL
    earlybell(*ingest)
    assert earlybell(*ingest).stdout.startswith("0 applied, 173,150 duplicate")
    for listing in "students", "alerts":
        assert earlybell.rows(listing) == aaa_embedded.rows(listing)
    assert not journal.read(0).messages


def test_after_ctrl_c_it_says_what_to_do_and_then_what_was_left(earlybell, monkeypatch):
    path = earlybell.folder / "clicks.jsonl"
    path.write_text("".join(f"{json.dumps(click(number))}\n" for number in range(3)))

    def ingest():
        return CliRunner().invoke(app, ["ingest", str(path), "--data", str(earlybell.data)])

    with monkeypatch.context() as patch:
        patch.setattr(Scorer, "wait", Mock(side_effect=KeyboardInterrupt))
        stopped = ingest()
    assert stopped.exit_code == 130 and "Run the same command again" in stopped.stderr
    resumed = ingest()
    assert resumed.stderr == "First applied 3 events that an earlier run left.\n"
    assert resumed.stdout.startswith("0 applied, 3 duplicate")
    assert not ingest().stderr


def test_bad_lines_are_kept_aside_listed_and_retried(earlybell):
    hostile = "=cmd()\x1b[2J"
    lines = [
        click(1),
        "{broken",
        click(2, time="2099-01-01T00:00:00Z"),
        click(3, count=-1),
        click(4, hostile),
    ]
    done = earlybell("ingest", earlybell.write("events.jsonl", lines))
    assert done.stdout == "2 applied, 0 duplicate, 0 skipped, 3 rejected\n"
    rejected = {row["place"]: row for row in earlybell.rows("rejected")}
    assert sorted(rejected) == ["events.jsonl:2", "events.jsonl:3", "events.jsonl:4"]
    assert "future" in rejected["events.jsonl:3"]["reason"]
    assert rejected["events.jsonl:2"]["text"] == "{broken"

    assert earlybell("rejected", "retry").stdout == "0 published, 3 still rejected\n"
    earlybell(
        "rejected",
        "retry",
        rejected["events.jsonl:4"]["id"],
        "--text",
        json.dumps(click(3, count=5)),
    )
    earlybell("rejected", "discard", rejected["events.jsonl:2"]["id"])
    assert [row["place"] for row in earlybell.rows("rejected")] == ["events.jsonl:3"]
    assert {row["student"]: row["activity"] for row in earlybell.rows("students")} == {
        "s1": "6",
        f"'{hostile}": "1",
    }
    assert "\x1b" not in earlybell("students").stdout


def test_serve_takes_what_ingest_adds_and_shows_it_in_its_metrics(earlybell):
    server = earlybell.serve()
    events = earlybell(
        "simulate", "--courses", 2, "--enrolments", 60, "--weeks", 4
    ).stdout.splitlines()
    done = earlybell("ingest", earlybell.write("campus.jsonl", events + events[:7]))
    assert done.stdout == f"{len(events):,} applied, 7 duplicate, 0 skipped, 0 rejected\n"
    assert len(earlybell.rows("students")) == 60

    text = httpx2.get(f"{server.url}/metrics").text
    samples = [
        sample for family in text_string_to_metric_families(text) for sample in family.samples
    ]

    def total(name, **labels):
        return sum(
            each.value
            for each in samples
            if each.name == f"earlybell_{name}" and labels.items() <= each.labels.items()
        )

    assert total("events_total", result="applied") == len(events)
    assert (
        total("alerts_total")
        == total("receipt_to_alert_seconds_count")
        == len(earlybell.rows("alerts"))
        > 0
    )
    assert total("receipt_to_score_seconds_count") > 0
    assert (
        total("inference_seconds_count", model="signed_logistic")
        > 0
        < total("inference_seconds_count", model="signed_boosting")
    )
    assert total("model_info") == 1 and total("last_event_age_seconds", source="file") > 0
    assert (
        total("online_labels_total") > 0
        and 'earlybell_consumer_lag_messages{partition="0"} 0' in text
    )
    assert "SIM-" not in text and "sim0" not in text

    assert "already running" in earlybell("worker", "--port", 0, status=1).stderr
    server.terminate()
    assert server.wait() == 0
    assert "Traceback" not in server.output.read_text()


@pytest.mark.parametrize(
    "arguments, settings, message",
    [
        (["students"], {}, "holds no data yet"),
        (["ingest", "missing.jsonl"], {}, "missing.jsonl does not exist"),
        (["students"], {"alert_flor": 1}, "Unknown setting: EARLYBELL_ALERT_FLOR"),
        (["students"], {"timezone": "Mars"}, "not a time zone"),
    ],
)
def test_mistakes_get_a_message(earlybell, arguments, settings, message):
    earlybell.settings |= settings
    assert message in earlybell(*arguments, status=1).stderr


def test_a_running_simulated_term_has_open_cases(earlybell):
    events = earlybell("simulate", "--running", "--courses", 1, "--enrolments", 120).stdout
    assert '"outcome"' not in events
    earlybell("ingest", earlybell.write("term.jsonl", events.splitlines()))
    assert "open" in {alert["status"] for alert in earlybell.rows("alerts")}
