"""A damaged course, met by a running server and mended by its operator."""

import json
import sqlite3
from contextlib import closing

import httpx2
import pytest

from tests.programs import eventually


def click(course, day, id_):
    time = f"2025-09-{day:02d}T10:00:00Z"
    return {"id": id_, "type": "activity", "time": time, "course": course, "student": "s1"}


def clicks(earlybell):
    return {row["course"]: int(row["activity"]) for row in earlybell.rows("students")}


@pytest.mark.parametrize("log", ["journal", "kafka"])
def test_a_damaged_course_is_named_kept_and_taken_up_again(earlybell, request, log):
    if log == "kafka":
        request.getfixturevalue("on_kafka")
    token = earlybell("sources", "add", "lms").stdout.strip()
    both = [click(course, day, f"{day}") for course in ("BIO", "LAW") for day in (1, 2)]
    earlybell("ingest", earlybell.write("first.jsonl", both))
    if log == "kafka":
        worker = earlybell.serve()
        eventually(lambda: clicks(earlybell) == {"BIO": 2, "LAW": 2})
        worker.terminate()
        worker.wait()
    earlybell("backup", "nightly.ebk")
    with closing(sqlite3.connect(earlybell.data / "earlybell.db")) as store, store:
        for (blob,) in store.execute(
            "SELECT facts FROM fact_chunks WHERE course = 'LAW'"
        ).fetchall():
            change = "UPDATE fact_chunks SET facts = ? WHERE course = 'LAW' AND facts = ?"
            store.execute(change, (blob[:2] + b"?" + blob[3:], blob))

    server = earlybell.serve()
    more = [click(course, day, f"{day}") for course in ("BIO", "LAW") for day in (2, 3)]
    httpx2.post(f"{server.url}/events", json=more, auth=("", token)).raise_for_status()
    alarm = 'earlybell_course_set_aside{course="LAW"} 1'
    eventually(lambda: alarm in httpx2.get(f"{server.url}/metrics").text)
    eventually(lambda: clicks(earlybell) == {"BIO": 3, "LAW": 2})
    assert "Course LAW is set aside" in earlybell("status").stdout
    assert "--backup FILE" in earlybell("courses", "resume", status=1).stderr

    assert "is resumed" in earlybell("courses", "resume", "--backup", "nightly.ebk").stdout
    eventually(lambda: clicks(earlybell) == {"BIO": 3, "LAW": 3})
    assert json.loads(earlybell("status", "--format", "json").stdout)["set_aside"] == []
    assert server.poll() is None and "Traceback" not in server.output.read_text()
