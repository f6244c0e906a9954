import csv
import json

import numpy as np
import pytest

from earlybell.events import encoder
from earlybell.models.lineup import GENERAL
from earlybell.models.measures import roc_auc
from tests.evaluation.pages import words_of
from tests.programs import Earlybell
from tests.simulated import simulated_campus

CAMPUS = simulated_campus(courses=2, enrolments=260, failing=0.3, seed=5)
TRAIN, TEST = (course.name for course in CAMPUS.build())


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def events():
    events = [json.loads(encoder.encode(event)) for day in CAMPUS.events() for event in day]
    enrolments = [
        event for event in events if event["type"] == "enrolment" and event["course"] == TEST
    ]
    for number, enrolment in enumerate(enrolments):
        enrolment["attributes"]["campus"] = ["Tinyville", "South", "<script>North"][
            (number >= 9) + (number >= 30)
        ]
    return events


@pytest.fixture(scope="module")
def backtested(events, tmp_path_factory):
    earlybell = Earlybell(tmp_path_factory.mktemp("backtest"))
    earlybell.settings["training_effort"] = 0.1
    file = earlybell.write("term.jsonl", events)
    earlybell.done = earlybell(
        "backtest", file, "--train", TRAIN, "--test", TEST, "--days", "14,63", "--out", "out"
    )
    return earlybell


def test_every_model_scores_the_students_still_enrolled(backtested, events):
    scores = table(backtested.folder / "out/scores.csv")
    assert list(scores[0]) == ["course", "student", "day", "model", "risk"]
    assert {row["model"] for row in scores} >= {*GENERAL, "earlybell", "absent_seven_days"}
    own = [event for event in events if event["course"] == TEST]
    failed = {event["student"]: not event["passed"] for event in own if event["type"] == "outcome"}
    gone = {
        event["student"]
        for event in own
        if event["type"] == "withdrawal" and event["time"] < "2025-03-11"
    }
    served = {
        row["student"]: float(row["risk"])
        for row in scores
        if (row["model"], row["day"]) == ("earlybell", "63")
    }
    assert gone and set(served) == set(failed) - gone
    auc = roc_auc(
        np.array([failed[student] for student in served]), np.array(list(served.values()))
    )
    printed = next(
        line for line in backtested.done.stdout.splitlines() if line.startswith("earlybell ")
    )
    assert auc > 0.9 and printed.split()[2] == f"{auc:.3f}"
    assert not backtested.data.exists() and "Warning" not in backtested.done.stderr


def test_the_report_is_one_file_with_plots_and_hides_small_groups(backtested):
    report = (backtested.folder / "out/report.html").read_text()
    assert report.count('<svg class="chart"') == 4 and " src=" not in report
    assert "&lt;script&gt;North" in report and "<script>North" not in report
    assert "Tinyville" not in report and "South" not in report  # 9, and those who hide the 9.
    words = words_of(report)
    assert words.split(f"Backtest of {TEST} ")[-1].startswith(backtested.done.stdout.split("\n")[0])
    assert "Support vector machine" in words and "ann_lstm" not in words and "n/a" not in words
    aucs = [float(line.split()[-1]) for line in backtested.done.stdout.splitlines()[3:18]]
    assert aucs == sorted(aucs, reverse=True)
    assert list(table(backtested.folder / "out/alerts.csv")[0]) == ["course", "student", "day"]


def test_it_gives_the_scores_and_alerts_that_the_live_system_gives(earlybell, events):
    file = earlybell.write("term.jsonl", [event for event in events if event["course"] == TEST])
    earlybell("backtest", file, "--test", TEST, "--days", "28", "--out", "out")
    earlybell("ingest", file)
    live = {
        row["student"]: float(row["risk"])
        for row in earlybell.rows("scores")
        if row["date"] == "2025-02-03"
    }
    scores = table(earlybell.folder / "out/scores.csv")
    assert {
        row["student"]: float(row["risk"]) for row in scores if row["model"] == "earlybell"
    } == pytest.approx(live, abs=1e-6)
    alerted = [row["student"] for row in table(earlybell.folder / "out/alerts.csv")]
    assert alerted == [row["student"] for row in earlybell.rows("alerts")] != []


def test_it_warns_when_the_model_has_seen_the_course(earlybell, shared):
    done = earlybell(
        "backtest", shared / "data/oulad", "--test", "AAA-2013J", "--days", "14", "--out", "out"
    )
    warning = "The model has seen AAA-2013J"
    assert warning in done.stderr and warning in (earlybell.folder / "out/report.html").read_text()
