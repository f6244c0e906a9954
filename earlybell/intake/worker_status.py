"""How each worker is doing, for `status` and the System page alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from earlybell.days import Days
from earlybell.store.workers import Report
from earlybell.words import span


@dataclass
class WorkerStatus:
    id: str
    name: str
    state: str  # "running", "stopped", or "gone" if it fell silent without stopping.
    started: str
    last_heard: str
    model: str
    # Known only of one that is running.
    partitions: list[int] | None = None
    events_a_second: float | None = None
    lag: int | None = None


def worker_statuses(reports: Sequence[Report], days: Days, now: float) -> list[WorkerStatus]:
    """Those that are running by name, then the others from the latest."""
    found = []
    order = sorted(reports, key=lambda r: (0 if r.is_running(now) else now - r.seen, r.name))
    for each in order:
        status = WorkerStatus(
            each.id,
            each.name,
            "running" if each.is_running(now) else "stopped" if each.has_stopped else "gone",
            days.moment(int(each.started)).isoformat(),
            days.moment(int(each.seen)).isoformat(),
            each.model,
        )
        if each.is_running(now):
            status.partitions, status.lag = each.partitions, each.lag
            status.events_a_second = round(each.rate, 1)
        found.append(status)
    return found


def worker_findings(reports: Sequence[Report], now: float) -> list[str]:
    """A worker that has gone is no fault once others have its partitions."""
    if not reports:
        return []
    latest = max(reports, key=lambda each: each.seen)
    running = [each for each in reports if each.is_running(now)]
    if not running:
        return [
            f"No worker is running, so live events are not scored. The last one reported "
            f"{span(now - latest.seen)} ago. Start `earlybell serve`, or `earlybell worker`."
        ]
    owned = {number for each in running for number in each.partitions}
    if unowned := len(set(range(latest.partitions_in_all)) - owned):
        return [
            f"Partitions with no worker: {unowned} of {latest.partitions_in_all}. Their events "
            "wait, and are not counted in the lag. If this lasts a minute, read the workers' logs."
        ]
    return []
