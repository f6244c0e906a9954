"""Runs the core for the partitions that this process owns: applies, rescores and checkpoints."""

import asyncio
import gc
import logging
import math
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent import futures
from contextlib import contextmanager, suppress
from itertools import chain, groupby
from operator import itemgetter

from earlybell.errors import EarlybellError
from earlybell.log.messages import CLOCK_SOURCE, Batch, Log
from earlybell.models.blend import Blend
from earlybell.producers.publisher import publish
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.store.state.records import Checkpoint
from earlybell.streams.core.blame import CoursesFailed
from earlybell.streams.core.decoding import in_pieces
from earlybell.streams.core.partition import Partition
from earlybell.streams.core.recorder import Recorder
from earlybell.streams.core.scoring.closing import Rules
from earlybell.streams.core.scoring.full_blend import Pause
from earlybell.streams.runtime.day_clock import DayClock
from earlybell.streams.runtime.metrics import Metrics
from earlybell.streams.runtime.ownership import CHECKPOINT_SECONDS, QUIET_SECONDS, OwnedPartition
from earlybell.streams.runtime.reporting import Reporter
from earlybell.streams.runtime.rescorer import Rescorer
from earlybell.streams.runtime.suspects import Suspects
from earlybell.streams.runtime.write_behind import WriteBehind

BACKLOG_SECONDS = 1.0  # A batch that has waited longer, with more behind it, is part of a backlog.
THROUGH_SECONDS = 0.1
IDLE_SECONDS = 5.0
FOLLOW_UP_SECONDS = 0.025  # A write that is done is noticed at the next tick, or by then.
STEP_SECONDS, BREATH_SECONDS = 0.04, 0.003  # Long work goes on for so long, and then pauses.
WRITES_AHEAD = 2
STUCK_SECONDS = 120
REBALANCE_SECONDS = 10  # A worker that has lost a partition hears of it from its group by then.

logger = logging.getLogger(__name__)


class PartitionLost(EarlybellError):
    """Another worker took a partition's lease, acting on an assignment that was out of date."""


class Worker:
    def __init__(
        self,
        log: Log,
        checkpoints: Checkpoints,
        rules: Rules,
        destinations: Collection[str] = (),
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.log, self.checkpoints, self.rules, self.clock = log, checkpoints, rules, clock
        self.metrics = Metrics()
        self.partitions: dict[int, OwnedPartition] = {}
        self.announced = threading.Event()  # Set when the outbox gains a row.
        self.ticked_at = clock()
        self.assigned_at: float | None = None  # None until the group has first spoken.
        self.is_draining = False  # If so, all that the log holds is a backlog, however new.
        self.writes = WriteBehind(checkpoints)
        self._reporter = Reporter(self.metrics, rules.quality, clock)
        self._suspects, self._recorder = Suspects(), Recorder()
        self.rescorer = Rescorer(
            rules, checkpoints, self.writes, self._reporter, self._suspects, self._recorder.table
        )
        self._day_clock = DayClock(log, self.partitions, clock, self.events_taken)
        self._destinations = list(destinations)
        self._stirred = asyncio.Event()
        self._ticked: asyncio.Future[None] | None = None
        self._backlog_at = self._turn_taken_at = 0.0
        self._dropping_since: dict[int, float] = {}
        self._fenced_at = math.inf
        self._events_passed_on = 0  # To checkpoints, or with partitions that were released.
        self.serve(rules.blend)
        for (source, _), (_, received) in checkpoints.tallies().items():
            self._reporter.heard(source, received)

    def assign(self, numbers: Collection[int]) -> dict[int, int]:
        """Own these partitions and no others. Returns the offset to read each from."""
        try:
            self.writes.collect(leave=0)
        except Exception:
            self._release_all()
            self.writes.restart()
            self.rescorer.unwritten = 0
            raise
        if self.log.partitions > 1 and set(numbers) != set(self.partitions):
            logger.info("This worker's partitions are now %s.", sorted(numbers))
        for number, owned in list(self.partitions.items()):
            if number not in numbers or not self.checkpoints.holds(owned.lease):
                self._release(owned)
        taken = {
            number: self.checkpoints.take(number) for number in {*numbers} - {*self.partitions}
        }
        kept = {
            n: owned.partition.loaded.archive.identities for n, owned in self.partitions.items()
        }
        identities = self.checkpoints.identities_of(taken, kept, self.log.partitions)
        for number, (lease, offset) in taken.items():
            partition = Partition(
                number,
                offset,
                self.rules,
                self.writes.archive_with(identities[number]),
                self._is_home(number),
                self._suspects,
                self._recorder,
            )
            self.partitions[number] = OwnedPartition(lease, partition, self.clock(), offset)
            self.metrics.lag.labels(number).set(0)
        self._plan_refresh()
        self._dropping_since.clear()
        self._fenced_at = math.inf
        self._day_clock.forget()
        self.assigned_at = self.clock()
        return {number: owned.partition.offset for number, owned in self.partitions.items()}

    def serve(self, blend: Blend) -> None:
        """Score with this model from now on. Standings catch up a few courses at a time."""
        self.rules.model = blend
        self._reporter.serving(blend)
        self._plan_refresh()

    async def consume(self, batch: Batch) -> None:
        owned = self.partitions.get(batch.partition)
        if owned is None or batch.follows > owned.partition.offset:
            # Fetched before a rebalance. The seek that ends the rebalance brings it again.
            self._dropping_since.setdefault(batch.partition, self.clock())
            return
        self._dropping_since.pop(batch.partition, None)
        pieces = owned.noting_receipts(in_pieces(batch.messages))
        if not (first := next(pieces, None)):
            return
        partition, owned.busy = owned.partition, True
        if not partition.has_unsaved:
            owned.saved_at = self.clock()  # The wait for a checkpoint begins with the first change.
        stage, started, resumed = "apply", self.clock(), time.monotonic()
        owned.cause = first[0].timestamp / 1000
        self._reporter.took("wait", started - owned.cause)
        is_live = started - owned.cause < BACKLOG_SECONDS
        with self._setting_aside():
            for pause in partition.apply(chain([first], pieces)):
                if is_live and stage == "apply" and self._day_clock.sends_ahead:
                    resumed = -math.inf  # So it gives way at once, for the next slice to be sent.
                stage = "close"
                if pause:
                    futures.wait([pause], max(0, resumed + STEP_SECONDS - time.monotonic()))
                if time.monotonic() - resumed >= STEP_SECONDS:
                    await _give_way(pause, is_live)
                    resumed = time.monotonic()
        if stage == "close":
            gc.collect(1)  # Or its new objects would pile up, for one long collection.
        if partition.strays:
            await asyncio.to_thread(self._forward, partition)
        owned.busy, owned.applied_at, owned.waiting_since = False, self.clock(), None
        self._reporter.took(stage, owned.applied_at - started)
        lag, waited = max(0, batch.end - partition.offset), started - owned.receipts[-1][0] / 1000
        waited = math.inf if self.is_draining else waited
        if lag > 1 and waited > BACKLOG_SECONDS:  # A transaction's marker leaves a lag of 1.
            self._backlog_at = owned.applied_at
        owned.backlog = waited > BACKLOG_SECONDS and started - self._backlog_at < THROUGH_SECONDS
        self._stirred.set()
        if self.partitions.get(batch.partition) is owned:
            self._show_lag(owned, lag)
            # Otherwise the next tick saves them, after the standings, for which more people wait.
            is_behind = lag > 1 and waited > THROUGH_SECONDS
            if partition.has_amendments or (is_behind and partition.has_decisions):
                self._save(owned)
        if stage == "close" and not owned.backlog:
            # Lets a tick score and save the partition before its next slice makes it busy again.
            await asyncio.sleep(0)

    async def advance_clock(self) -> bool:
        """Ask for the closes that are due. True while a day may be closing."""
        if self._day_clock.is_waiting():
            return True
        with self._setting_aside():
            self._recorder.record()  # Or a course that is being filled might seem complete.
            return await self._day_clock.send_slice()

    def note_lag(self, lags: Mapping[int, int]) -> None:
        """What the log holds beyond each partition's offset, asked apart from any fetch."""
        for number, lag in lags.items():
            if owned := self.partitions.get(number):
                self._show_lag(owned, lag)
                owned.waiting_since = (owned.waiting_since or self.clock()) if lag else None

    async def keep_ticking(self) -> None:
        """Ticks when a batch has come or work is left, so an idle worker all but sleeps."""
        self._stirred = asyncio.Event()  # One that has been awaited serves no other event loop.
        while True:
            self._stirred.clear()
            try:
                self.tick()
            except Exception:
                self._release_all()  # Half-updated, so never to be saved.
                raise
            if self._ticked and not self._ticked.done():
                self._ticked.set_result(None)
            with suppress(TimeoutError):
                async with asyncio.timeout(self._longest_rest()):
                    await self._stirred.wait()

    def _longest_rest(self) -> float:
        free = [owned for owned in self.partitions.values() if not owned.busy]
        awaits_scoring = any(owned.awaits_scoring for owned in free)
        if (awaits_scoring and not self.rescorer.is_holding_back) or self._due_to_save(
            free, self.clock()
        ):
            return BREATH_SECONDS
        if self.writes or awaits_scoring:
            return FOLLOW_UP_SECONDS
        is_saved = not any(owned.partition.has_unsaved for owned in free)
        return QUIET_SECONDS if is_saved else QUIET_SECONDS / 8

    async def wait_for_tick(self, since: float) -> None:
        """What is fetched sooner would only go stale while the last fetch is being scored."""
        if self.ticked_at < since:
            self._ticked = asyncio.get_running_loop().create_future()
            await asyncio.wait([self._ticked], timeout=THROUGH_SECONDS)

    def tick(self) -> None:
        """Rescore what changed, in one call for all partitions, and save what is due."""
        self.ticked_at = now = self.clock()
        self.writes.collect()
        # A backlog is through once no partition has more of it, or this one has long had none.
        is_through = now - self._backlog_at > THROUGH_SECONDS
        is_idle = now - self._backlog_at > IDLE_SECONDS  # Aborted transactions leave a lasting lag.
        for owned in self.partitions.values():
            if owned.backlog and not owned.busy:
                has_rested = is_through or now - owned.applied_at > IDLE_SECONDS
                owned.backlog = not (is_idle or (has_rested and owned.lag <= 1))
        free = self._record_free()
        if self.rescorer.unwritten < WRITES_AHEAD:  # Or changes gather, and fewer rows are written.
            with self._setting_aside():
                self.rescorer.run([owned for owned in free if not owned.backlog], now)
        self._suspects.clear_old(now)
        for owned in free:
            if owned.has_decisions_to_save(now, owned.lease.partition in self._day_clock.closing):
                self._save(owned)
        # One at a time, or live events would wait for every partition's checkpoint at once.
        if (due := self._due_to_save(free, now)) and len(self.writes) <= WRITES_AHEAD:
            self._turn_taken_at = now
            self._save(min(due, key=lambda owned: owned.saved_at))
        if now - self._fenced_at > REBALANCE_SECONDS:
            raise PartitionLost("The group still gives this worker a partition that it has lost.")
        if any(now - since > STUCK_SECONDS for since in self._dropping_since.values()):
            raise EarlybellError("The worker lost its place in a partition. Start it again.")

    def stalled_seconds(self) -> float:
        """The longest that messages have waited with no progress. Any thread may ask."""
        partitions, now = list(self.partitions.values()), self.clock()
        waiting = [owned.waiting_since or now for owned in partitions if not owned.busy]
        return now - min([now, *waiting, *list(self._dropping_since.values())])

    def events_taken(self) -> int:
        """Since the start, saved or not."""
        return self._events_passed_on + sum(map(_unsaved_events, self.partitions.values()))

    def settle(self) -> None:
        """Finish all scoring and save everything."""
        free = self._record_free()
        all_loaded = [owned.partition.loaded for owned in free]
        while any(loaded.to_refresh or loaded.unscored for loaded in all_loaded):
            with self._setting_aside():
                self.rescorer.run(free, self.clock())
        self.save_all()

    def save_all(self) -> None:
        for owned in list(self.partitions.values()):
            if not owned.busy and owned.partition.has_unsaved:
                self._save(owned)
        self.writes.collect(leave=0)

    def _record_free(self) -> list[OwnedPartition]:
        """The partitions that are between batches, with all their events recorded."""
        with self._setting_aside():
            self._recorder.record()
        return [owned for owned in self.partitions.values() if not owned.busy]

    @contextmanager
    def _setting_aside(self) -> Iterator[None]:
        """Stores which courses are to blame for an error, so that the next start goes past it."""
        try:
            yield
        except CoursesFailed as failed:
            self.writes.wait()  # If a write failed, that is the cause, and this raises it.
            for culprit in self._suspects.culprits(failed, self.clock()):
                if owned := self.partitions.get(self.log.partition_of(culprit.course)):
                    self.checkpoints.set_aside(owned.lease, culprit)
            raise
        finally:
            if self._recorder.has_failed:
                self._release_all()

    def _due_to_save(self, partitions: list[OwnedPartition], now: float) -> list[OwnedPartition]:
        """Busy partitions take turns through the period: they all began it together.

        Marks are saved out of turn, or a page would show a new risk beside an old mark.
        """
        is_turn = abs(now - self._turn_taken_at) * len(self.partitions) >= CHECKPOINT_SECONDS
        courses = sum(len(owned.partition.loaded.unsaved) for owned in partitions)
        has_rested = abs(now - self._turn_taken_at) >= QUIET_SECONDS
        return [
            owned
            for owned in partitions
            if owned.awaits_saving(now, is_turn, courses)
            or (has_rested and not owned.backlog and owned.partition.loaded.has_unsaved_marks)
        ]

    def _plan_refresh(self) -> None:
        for name in self.checkpoints.courses_to_attend(self.rules.blend.version):
            if owned := self.partitions.get(self.log.partition_of(name)):
                owned.partition.loaded.to_refresh.add(name)
        for owned in self.partitions.values():
            owned.partition.loaded.to_refresh.update(owned.partition.loaded.courses)
        self._stirred.set()

    def _is_home(self, number: int) -> Callable[[str], bool]:
        return lambda course: self.log.partition_of(course) == number

    def _forward(self, partition: Partition) -> None:
        """Events that a client put in the wrong partition go on to their course's."""
        for source, strays in groupby(partition.strays, itemgetter(0)):
            publish(self.log, source, [event for _, event in strays])
        partition.strays.clear()

    def _save(self, owned: OwnedPartition) -> None:
        now, cause, owned.busy = self.clock(), owned.cause, True  # If this fails, it stays unsaved.
        with self._setting_aside():
            checkpoint = owned.partition.take_checkpoint(now)
        self._events_passed_on += _events_in(checkpoint)

        def write() -> bool:
            is_held = self.checkpoints.save(owned.lease, checkpoint, self._destinations, now)
            if checkpoint.announcements:
                self.announced.set()
            return is_held

        def follow_up(is_held: bool) -> None:
            if not is_held:
                if self.partitions.get(owned.lease.partition) is owned:
                    logger.warning(
                        "Partition %d has passed to another worker.", owned.lease.partition
                    )
                    self._release(owned)
                    self._fenced_at = min(self._fenced_at, self.clock())
                return
            owned.saved_offset = checkpoint.offset
            self._reporter.took("checkpoint", self.clock() - now)
            self._reporter.saved(checkpoint, cause)

        self.writes.submit(write, follow_up)
        owned.busy, owned.saved_at, owned.decided_at = False, now, None

    def _show_lag(self, owned: OwnedPartition, lag: int) -> None:
        if lag != owned.lag:
            owned.lag = lag
            self.metrics.lag.labels(owned.lease.partition).set(lag)

    def _release_all(self) -> None:
        for owned in list(self.partitions.values()):
            self._release(owned)
        self._recorder.start_again()

    def _release(self, owned: OwnedPartition) -> None:
        del self.partitions[owned.lease.partition]
        self.metrics.lag.remove(owned.lease.partition)
        self._events_passed_on += _unsaved_events(owned)


async def _give_way(pause: Pause, is_live: bool) -> None:
    # A live event takes many turns of the loop to come through; 0 gives it one.
    await asyncio.sleep(BREATH_SECONDS if is_live else 0)
    if pause:
        with suppress(Exception):  # The partition raises it, and knows whose it is.
            await asyncio.wrap_future(pause)


def _unsaved_events(owned: OwnedPartition) -> int:
    return _events_in(owned.partition.loaded.pending)


def _events_in(checkpoint: Checkpoint) -> int:
    tallies = checkpoint.tallies
    return sum(events for (source, _), events in tallies.items() if source != CLOCK_SOURCE)
