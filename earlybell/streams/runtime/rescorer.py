"""Rescores the courses of all of a worker's partitions, a pass at a time."""

import math
import time
from collections.abc import Collection
from operator import attrgetter

from earlybell.store.state.checkpoints import Checkpoints
from earlybell.store.state.records import Rescored
from earlybell.streams.core.blame import Blame, suspects_apart
from earlybell.streams.core.course import Course
from earlybell.streams.core.loaded_courses import READ_TOGETHER
from earlybell.streams.core.scoring.closing import Rules
from earlybell.streams.core.scoring.rescoring import Outputs, rescore
from earlybell.streams.core.scoring.risk_table import RiskTable
from earlybell.streams.core.scoring.updating import effort
from earlybell.streams.runtime.ownership import OwnedPartition
from earlybell.streams.runtime.reporting import Reporter
from earlybell.streams.runtime.write_behind import WriteBehind

# In rows put through every model, of about 40 µs each. After a pass, other work gets a turn.
PASS_ROWS, REFRESH_ROWS, READ_BACK_ROWS = 1_200, 150, 10
LIVE_SECONDS = 1.0  # So soon after an event, another is likely, and refreshing takes short steps,
REFRESH_SECONDS = 0.07  # this far apart,
HELD_BACK_SECONDS = 0.35  # or this far while the store has not kept up with the last pass.


class Rescorer:
    def __init__(
        self,
        rules: Rules,
        checkpoints: Checkpoints,
        writes: WriteBehind,
        reporter: Reporter,
        suspects: Collection[str],
        table: RiskTable,
    ) -> None:
        self._rules, self._checkpoints = rules, checkpoints
        self._writes, self._reporter, self._suspects = writes, reporter, suspects
        self._table = table
        self.unwritten = 0
        self.is_live = False  # If so, live courses are scored afresh before any event comes.
        self.is_holding_back = False  # The last pass left nothing but refreshing, which is paced.
        self._refreshed_at = 0.0

    def run(self, partitions: list[OwnedPartition], now: float) -> None:
        started, chosen = time.perf_counter(), self._choose(partitions, now)
        due: dict[Course, Outputs] = {}
        by_lease = {}
        for owned, courses in chosen.items():
            loaded = owned.partition.loaded
            by_lease[owned.lease] = own = Rescored([], [])
            due.update(dict.fromkeys(courses, Outputs(own, loaded.pending)))
            loaded.unsaved |= courses
        self._rescore(due, now)
        standings = [(lease, own) for lease, own in by_lease.items() if any(own)]
        receipts = []
        for owned in partitions:
            if owned.receipts and not owned.partition.loaded.unscored:
                receipts += owned.receipts
                owned.cause, owned.receipts = owned.receipts[0][0] / 1000, []
        if not standings:
            self._reporter.scored(receipts)
            return

        def write() -> None:
            self._checkpoints.save_standings(standings)
            self._reporter.scored(receipts)

        def follow_up(_: None) -> None:
            self.unwritten -= 1

        self._reporter.took("rescore", time.perf_counter() - started)
        self._writes.submit(write, follow_up)
        self.unwritten += 1

    def _rescore(self, due: dict[Course, Outputs], now: float) -> None:
        with Blame() as blame:
            for together in suspects_apart([*due], attrgetter("name"), self._suspects):
                with blame.on(*map(attrgetter("name"), together)):
                    rescore({each: due[each] for each in together}, self._table, self._rules, now)

    def _choose(
        self, partitions: list[OwnedPartition], now: float
    ) -> dict[OwnedPartition, set[Course]]:
        """The courses for one pass: those that have waited longest, then some to refresh."""
        chosen: dict[OwnedPartition, set[Course]] = {owned: set() for owned in partitions}
        budget = float(PASS_ROWS)
        for owned in sorted(partitions, key=lambda owned: owned.receipts[:1] or [(math.inf, 0)]):
            unscored = owned.partition.loaded.unscored
            while unscored and budget > 0:
                chosen[owned].add(course := unscored.pop())
                budget -= effort(course)
        self.is_holding_back = False
        if self.is_live and budget > 0:
            spare = self._rows_to_spare(partitions, now)
            budget, self.is_holding_back = min(budget, spare), spare < PASS_ROWS
        for owned in partitions:
            budget = self._refresh(owned, chosen[owned], budget)
        return chosen

    def _needs_refreshing(self, course: Course) -> bool:
        with Blame() as blame, blame.on(course.name):
            is_awaited = self.is_live and course.known_close is None and course.is_watched()
            is_needed = is_awaited or course.needs_scoring(self._rules.blend.version)
        return is_needed

    def _rows_to_spare(self, partitions: list[OwnedPartition], now: float) -> float:
        """How much refreshing may come before the next live events."""
        if all(now - owned.applied_at > LIVE_SECONDS for owned in partitions):
            return PASS_ROWS
        rest = HELD_BACK_SECONDS if self.unwritten else REFRESH_SECONDS
        if time.monotonic() - self._refreshed_at < rest:
            return 0
        self._refreshed_at = time.monotonic()
        return REFRESH_ROWS

    def _refresh(self, owned: OwnedPartition, chosen: set[Course], budget: float) -> float:
        """Reads courses back, and chooses those to be scored afresh. Returns the budget left."""
        loaded, wanted = owned.partition.loaded, owned.partition.loaded.to_refresh
        while wanted and budget > 0:
            names = [wanted.pop() for _ in range(min(READ_TOGETHER, len(wanted)))]
            known = len(loaded.courses)
            loaded.read_back(names)
            budget -= READ_BACK_ROWS * (len(loaded.courses) - known)
            for course in filter(None, map(loaded.courses.get, names)):
                if budget <= 0 and chosen:
                    wanted.add(course.name)
                elif self._needs_refreshing(course):
                    course.known_close, course.calm_until = None, 0
                    chosen.add(course)
                    loaded.unscored.discard(course)
                    budget -= effort(course)
        return budget
