"""Runs the core for the partitions that this process owns: applies, rescores and checkpoints."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import groupby
from operator import itemgetter

from earlybell.errors import EarlybellError
from earlybell.log.messages import Batch, Log
from earlybell.models.blend import Blend
from earlybell.producers.publisher import publish
from earlybell.store.checkpoints import Checkpoints
from earlybell.streams.blame import CoursesFailed
from earlybell.streams.claim import CHECKPOINT_SECONDS, QUIET_SECONDS, Claim
from earlybell.streams.closing import Rules
from earlybell.streams.metrics import Metrics
from earlybell.streams.midnight import Midnight
from earlybell.streams.partition import Partition
from earlybell.streams.passes import Passes
from earlybell.streams.reporting import Reporter
from earlybell.streams.suspects import Suspects
from earlybell.streams.write_behind import WriteBehind

BACKLOG_SECONDS = 1.0  # A batch that has waited longer, with more behind it, is part of a backlog.
THROUGH_SECONDS = 0.1
IDLE_SECONDS = 5.0
TICK_SECONDS = 0.01  # At least this long apart, so that events are rescored in batches.
BREATH_SECONDS = 0.003
WRITES_AHEAD = 2
STUCK_SECONDS = 120

logger = logging.getLogger(__name__)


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
        self.claims: dict[int, Claim] = {}
        self.announced = threading.Event()  # Set when the outbox gains a row.
        self.ticked_at = clock()
        self.assigned_at: float | None = None  # None until the group has first spoken.
        self.writes = WriteBehind(checkpoints)
        self._reporter = Reporter(self.metrics, rules.quality, clock)
        self._suspects = Suspects()
        self.passes = Passes(rules, checkpoints, self.writes, self._reporter, self._suspects)
        self._midnight = Midnight(log, self.claims, clock)
        self._destinations = list(destinations)
        self._stirred = asyncio.Event()
        self._ticked: asyncio.Future[None] | None = None
        self._backlog_at = self._turn_taken_at = 0.0
        self._dropping_since: dict[int, float] = {}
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
            self.passes.unwritten = 0
            raise
        if self.log.partitions > 1 and set(numbers) != set(self.claims):
            logger.info("This worker's partitions are now %s.", sorted(numbers))
        for number, claim in list(self.claims.items()):
            if number not in numbers or not self.checkpoints.holds(claim.lease):
                self._release(claim)
        taken = {number: self.checkpoints.take(number) for number in {*numbers} - {*self.claims}}
        kept = {n: claim.partition.shelf.archive.identities for n, claim in self.claims.items()}
        identities = self.checkpoints.identities_of(taken, kept, self.log.partitions)
        for number, (lease, offset) in taken.items():
            partition = Partition(
                number,
                offset,
                self.rules,
                self.writes.archive_with(identities[number]),
                self._is_home(number),
                self._suspects,
            )
            self.claims[number] = Claim(lease, partition, self.clock(), offset)
            self.metrics.lag.labels(number).set(0)
        self._plan_refresh()
        self._dropping_since.clear()
        self._midnight.forget()
        self.assigned_at = self.clock()
        return {number: claim.partition.offset for number, claim in self.claims.items()}

    def serve(self, blend: Blend) -> None:
        """Score with this model from now on. Standings catch up a few courses at a time."""
        self.rules.model = blend
        self._reporter.serving(blend)
        self._plan_refresh()

    async def consume(self, batch: Batch) -> None:
        claim = self.claims.get(batch.partition)
        if claim is None or batch.follows > claim.partition.offset:
            # Fetched before a rebalance. The seek that ends the rebalance brings it again.
            self._dropping_since.setdefault(batch.partition, self.clock())
            return
        self._dropping_since.pop(batch.partition, None)
        if not (messages := batch.messages[:]):
            return
        partition, claim.busy = claim.partition, True
        if not partition.has_unsaved:
            claim.saved_at = self.clock()  # The wait for a checkpoint begins with the first change.
        stage, started = "apply", self.clock()
        claim.cause = messages[0].timestamp / 1000
        self._reporter.took("wait", started - claim.cause)
        with self._setting_aside():
            for pause in partition.apply(messages):
                stage = "close"
                if pause:
                    with suppress(Exception):  # The partition raises it, and knows whose it is.
                        await asyncio.wrap_future(pause)
                    continue
                # A live event takes many turns of the loop to come through; 0 would give it one.
                await asyncio.sleep(
                    0 if started - claim.cause > BACKLOG_SECONDS else BREATH_SECONDS / 3
                )
        if partition.strays:
            await asyncio.to_thread(self._forward, partition)
        claim.busy, claim.applied_at, claim.waiting_since = False, self.clock(), None
        self._reporter.took(stage, claim.applied_at - started)
        lag, waited = max(0, batch.end - partition.offset), started - messages[-1].timestamp / 1000
        if lag > 1 and waited > BACKLOG_SECONDS:  # A transaction's marker leaves a lag of 1.
            self._backlog_at = claim.applied_at
        claim.backlog = waited > BACKLOG_SECONDS and started - self._backlog_at < THROUGH_SECONDS
        claim.note_receipts(messages)
        self._stirred.set()
        if self.claims.get(batch.partition) is claim:
            self._show_lag(claim, lag)
            if partition.has_decisions:
                self._save(claim)

    async def advance_clock(self) -> bool:
        """Ask for the closes that are due. True while a day may be closing."""
        with self._setting_aside():
            return await self._midnight.advance()

    def note_lag(self, lags: Mapping[int, int]) -> None:
        """What the log holds beyond each partition's offset, asked apart from any fetch."""
        for number, lag in lags.items():
            if claim := self.claims.get(number):
                self._show_lag(claim, lag)
                claim.waiting_since = (claim.waiting_since or self.clock()) if lag else None

    async def keep_ticking(self) -> None:
        """Ticks when a batch has come or work is left, so an idle worker all but sleeps."""
        self._stirred = asyncio.Event()  # One that has been awaited serves no other event loop.
        while True:
            started = time.monotonic()
            self._stirred.clear()
            try:
                self.tick()
            except Exception:
                self._release_all()  # Half-updated, so never to be saved.
                raise
            if self._ticked and not self._ticked.done():
                self._ticked.set_result(None)
            claims, now = [claim for claim in self.claims.values() if not claim.busy], self.clock()
            if (
                self.writes
                or self._due_to_save(claims, now)
                or any(claim.awaits_scoring for claim in claims)
            ):
                await asyncio.sleep(BREATH_SECONDS)
                continue
            await asyncio.sleep(max(0, started + TICK_SECONDS - time.monotonic()))
            is_saved = not any(claim.partition.has_unsaved for claim in claims)
            with suppress(TimeoutError):
                async with asyncio.timeout(QUIET_SECONDS if is_saved else QUIET_SECONDS / 8):
                    await self._stirred.wait()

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
        for claim in self.claims.values():
            if claim.backlog and not claim.busy:
                has_rested = is_through or now - claim.applied_at > IDLE_SECONDS
                claim.backlog = not (is_idle or (has_rested and claim.lag <= 1))
        free = [claim for claim in self.claims.values() if not claim.busy]
        if self.passes.unwritten < WRITES_AHEAD:  # Or changes gather, and fewer rows are written.
            with self._setting_aside():
                self.passes.run([claim for claim in free if not claim.backlog], now)
        self._suspects.clear_old(now)
        for claim in free:
            if claim.partition.has_decisions:
                self._save(claim)
        # One at a time, or live events would wait for every partition's checkpoint at once.
        if (due := self._due_to_save(free, now)) and len(self.writes) <= WRITES_AHEAD:
            self._turn_taken_at = now
            self._save(min(due, key=lambda claim: claim.saved_at))
        if any(now - since > STUCK_SECONDS for since in self._dropping_since.values()):
            raise EarlybellError("The worker lost its place in a partition. Start it again.")

    def stalled_seconds(self) -> float:
        """The longest that messages have waited with no progress. Any thread may ask."""
        claims, now = list(self.claims.values()), self.clock()
        waiting = [claim.waiting_since or now for claim in claims if not claim.busy]
        return now - min([now, *waiting, *list(self._dropping_since.values())])

    def settle(self) -> None:
        """Finish all scoring and save everything."""
        free = [claim for claim in self.claims.values() if not claim.busy]
        shelves = [claim.partition.shelf for claim in free]
        while any(shelf.to_refresh or shelf.unscored for shelf in shelves):
            with self._setting_aside():
                self.passes.run(free, self.clock())
        self.save_all()

    def save_all(self) -> None:
        for claim in list(self.claims.values()):
            if not claim.busy and claim.partition.has_unsaved:
                self._save(claim)
        self.writes.collect(leave=0)

    @contextmanager
    def _setting_aside(self) -> Iterator[None]:
        """Stores which courses are to blame for an error, so that the next start goes past it."""
        try:
            yield
        except CoursesFailed as failed:
            self.writes.wait()  # If a write failed, that is the cause, and this raises it.
            for culprit in self._suspects.culprits(failed, self.clock()):
                if claim := self.claims.get(self.log.partition_of(culprit.course)):
                    self.checkpoints.set_aside(claim.lease, culprit)
            raise

    def _due_to_save(self, claims: list[Claim], now: float) -> list[Claim]:
        """Busy partitions take turns through the period: they all began it together."""
        is_turn = abs(now - self._turn_taken_at) * len(self.claims) >= CHECKPOINT_SECONDS
        courses = sum(len(claim.partition.shelf.unsaved) for claim in claims)
        return [claim for claim in claims if claim.awaits_saving(now, is_turn, courses)]

    def _plan_refresh(self) -> None:
        for name in self.checkpoints.courses_to_attend(self.rules.blend.version):
            if claim := self.claims.get(self.log.partition_of(name)):
                claim.partition.shelf.to_refresh.add(name)
        for claim in self.claims.values():
            claim.partition.shelf.to_refresh.update(claim.partition.shelf.courses)
        self._stirred.set()

    def _is_home(self, number: int) -> Callable[[str], bool]:
        return lambda course: self.log.partition_of(course) == number

    def _forward(self, partition: Partition) -> None:
        """Events that a client put in the wrong partition go on to their course's."""
        for source, strays in groupby(partition.strays, itemgetter(0)):
            publish(self.log, source, [event for _, event in strays])
        partition.strays.clear()

    def _save(self, claim: Claim) -> None:
        now, cause, claim.busy = self.clock(), claim.cause, True  # If this fails, it stays unsaved.
        with self._setting_aside():
            checkpoint = claim.partition.take_checkpoint(now)

        def write() -> bool:
            is_held = self.checkpoints.save(claim.lease, checkpoint, self._destinations, now)
            if checkpoint.announcements:
                self.announced.set()
            return is_held

        def follow_up(is_held: bool) -> None:
            if not is_held:
                if self.claims.get(claim.lease.partition) is claim:
                    logger.warning(
                        "Partition %d has passed to another worker.", claim.lease.partition
                    )
                    self._release(claim)
                return
            claim.saved_offset = checkpoint.offset
            self._reporter.took("checkpoint", self.clock() - now)
            self._reporter.saved(checkpoint, cause)

        self.writes.submit(write, follow_up)
        claim.busy, claim.saved_at = False, now

    def _show_lag(self, claim: Claim, lag: int) -> None:
        if lag != claim.lag:
            claim.lag = lag
            self.metrics.lag.labels(claim.lease.partition).set(lag)

    def _release_all(self) -> None:
        for claim in list(self.claims.values()):
            self._release(claim)

    def _release(self, claim: Claim) -> None:
        del self.claims[claim.lease.partition]
        self.metrics.lag.remove(claim.lease.partition)
