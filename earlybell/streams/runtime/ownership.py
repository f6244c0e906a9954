"""A partition while a worker owns it, and when it should be scored and saved."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from earlybell.log.messages import Message
from earlybell.store.state.checkpoints import Lease
from earlybell.streams.core.partition import Partition

CHECKPOINT_SECONDS = 10.0
LATEST_CHECKPOINT_SECONDS = 20.0  # Out of turn, or in a backlog. The log has the events meanwhile.
BACKLOG_SECONDS_A_COURSE = 0.01  # Twenty times what saving one costs.
QUIET_SECONDS = CLOSING_SECONDS = 1.0
RECEIPTS_A_PIECE = 8


@dataclass(eq=False)
class OwnedPartition:
    lease: Lease
    partition: Partition
    saved_at: float
    saved_offset: int
    busy: bool = False  # Half-way through a batch: neither to be scored nor saved.
    backlog: bool = False
    lag: int = 0  # Messages in the log that it has not applied.
    applied_at: float = 0.0
    cause: float = 0.0  # When the oldest message behind the latest decisions was received.
    decided_at: float | None = None  # When the oldest decision that is unsaved was first seen.
    waiting_since: float | None = None  # When messages were first seen that it has not been given.
    # Of unscored messages, oldest first: when they were received, in milliseconds, and how many.
    receipts: list[tuple[int, int]] = field(default_factory=list)

    @property
    def awaits_scoring(self) -> bool:
        loaded = self.partition.loaded
        return not self.backlog and bool(loaded.to_refresh or loaded.unscored)

    def has_decisions_to_save(self, now: float, has_more_to_close: bool) -> bool:
        """A day is closed a slice at a time, and a checkpoint for each would double its cost."""
        if not (partition := self.partition).has_decisions:
            return False
        self.decided_at = self.decided_at or now
        is_closing = has_more_to_close and partition.loaded.pending.scores
        return not is_closing or now - self.decided_at >= CLOSING_SECONDS

    def awaits_saving(self, now: float, is_turn: bool, courses: int) -> bool:
        """`courses` is how many the whole worker has unsaved."""
        quiet = not self.backlog and now - max(self.applied_at, self.saved_at) >= QUIET_SECONDS
        period = CHECKPOINT_SECONDS if is_turn else LATEST_CHECKPOINT_SECONDS
        if self.backlog:
            period = max(LATEST_CHECKPOINT_SECONDS, courses * BACKLOG_SECONDS_A_COURSE)
        return self.partition.has_unsaved and (quiet or now - self.saved_at >= period)

    def noting_receipts(self, pieces: Iterable[list[Message]]) -> Iterator[list[Message]]:
        """A few messages stand for the rest, each for those that came after it."""
        for messages in pieces:
            step = len(messages) if self.backlog else 1 + len(messages) // RECEIPTS_A_PIECE
            self.receipts += [
                (messages[at].timestamp, min(step, len(messages) - at))
                for at in range(0, len(messages), step)
            ]
            yield messages
