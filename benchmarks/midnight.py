"""A day closed by the worker's own clock, under a load."""

import math
import time
from collections.abc import Sequence

from benchmarks import stored
from benchmarks.load import Load
from benchmarks.processes import Worker, wait_until
from benchmarks.workload import DAYS, YESTERDAY, Workload
from earlybell.workspace import Workspace

LEAD_SECONDS = 1


def seconds_to_start(workload: Workload) -> int:
    """Enough for a worker to read its state and yesterday's events, on an idle machine."""
    return 15 + workload.enrolments // 4_000


class Midnight:
    """Yesterday closes when the grace ends, which can be set to any whole minute."""

    def __init__(self, seconds_from_now: float) -> None:
        today = DAYS.start(YESTERDAY + 1)
        self.grace_minutes = math.ceil((time.time() + seconds_from_now - today) / 60)
        self.at = today + self.grace_minutes * 60

    def measure(self, workspace: Workspace, workers: Sequence[Worker], load: Load) -> dict:
        if (spare := self.at - LEAD_SECONDS - time.time()) < 0:
            raise SystemExit(f"The close began {-spare:.0f} s too soon. Raise --spare-seconds.")
        time.sleep(spare)
        taken, cpu = [], sum(each.cpu_seconds() for each in workers)

        def wait_for_close() -> None:
            wait_until(lambda: stored.is_closed(workspace, YESTERDAY), workers, every=0.25)
            taken.append(time.time() - self.at)

        load.run(wait_for_close, cuts_short=True)
        return load.figures() | {
            "close_s": round(taken[0], 1),
            "cpu_s": round(sum(each.cpu_seconds() for each in workers) - cpu, 1),
            "alerts_of_the_close": len(load.other_alerts),
            "last_alert_s": round(max(load.other_alerts, default=self.at) - self.at, 1),
        }
