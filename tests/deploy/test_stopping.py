"""SIGTERM, as a supervisor sends it."""

import re
import signal
from contextlib import closing
from pathlib import Path

import httpx2
import pytest

from earlybell.store.engine.database import Database
from earlybell.store.state.checkpoints import Checkpoints
from tests.programs import eventually

CLICK = {"type": "activity", "time": "2025-09-15T10:00:00Z", "course": "BIO", "student": "s1"}


def test_what_was_scored_is_saved_and_the_exit_is_clean(earlybell):
    token = earlybell("sources", "add", "lms").stdout.strip()
    serve = earlybell.serve()
    assert "/welcome?key=" in serve.output.read_text()
    with httpx2.Client(base_url=serve.url, auth=("", token), timeout=60) as client:

        def scored():
            client.post("/events", json=CLICK).raise_for_status()  # So that no lull saves it.
            return float(re.search(r"score_seconds_count (\S+)", client.get("/metrics").text)[1])

        messages = eventually(scored)
        serve.terminate()
    assert serve.wait() == 0 and "Traceback" not in serve.output.read_text()
    with closing(Database(earlybell.data)) as database:
        assert Checkpoints(database).offset(0) >= messages


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs Linux's /proc")
def test_a_process_that_is_still_starting_stops_cleanly_too(earlybell):
    gateway = earlybell.start("gateway", "--port", 0)

    def handles_it():
        status = Path(f"/proc/{gateway.pid}/status").read_text()
        return int(re.search(r"SigCgt:\s+(\w+)", status)[1], 16) >> (signal.SIGTERM - 1) & 1

    eventually(handles_it)
    gateway.terminate()
    assert gateway.wait() == 0
