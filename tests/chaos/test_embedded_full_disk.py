"""With no broker, the journal and the store share one disk."""

import itertools
import time
from contextlib import ExitStack

import httpx2
import pytest

from chaos.faults.outages import CannotRun, fill, small_disk
from tests.programs import eventually


def test_a_full_disk_refuses_events_and_loses_none(earlybell):
    with ExitStack() as stack:
        try:
            disk = stack.enter_context(small_disk())
        except CannotRun as why:
            pytest.skip(str(why))
        earlybell.settings["data"] = disk / "data"
        token = earlybell("sources", "add", "platform").stdout.strip()
        server, ids, acknowledged = earlybell.serve(), itertools.count(), []
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        click = {"type": "activity", "time": now, "course": "BIO", "student": "s1"}

        def post():
            clicks = [click | {"id": str(next(ids))} for _ in range(500)]
            headers = {"Authorization": f"Bearer {token}"}
            status = httpx2.post(f"{server.url}/events", json=clicks, headers=headers).status_code
            acknowledged.extend(clicks if status == 200 else [])
            return status

        assert post() == 200
        ballast = fill(disk)
        eventually(lambda: post() == 503)
        eventually(lambda: "disk is full. Trying again" in server.output.read_text())
        ballast.unlink()
        eventually(lambda: post() == 200)
        eventually(
            lambda: [int(r["activity"]) for r in earlybell.rows("students")] == [len(acknowledged)]
        )
        server.terminate()
        assert server.wait() == 0
