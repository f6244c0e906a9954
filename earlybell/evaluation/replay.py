"""Runs a journal through the live core, holding the clock until a model is ready."""

import time
from collections import deque
from collections.abc import Callable, Mapping

from earlybell.events import close
from earlybell.log.journal import Journal
from earlybell.log.messages import CLOCK_SOURCE
from earlybell.models.blend import Blend
from earlybell.producers.publisher import publish
from earlybell.streams.core.alerts.caseload import Policy
from earlybell.streams.core.decoding import in_pieces
from earlybell.streams.core.partition import Partition
from earlybell.streams.core.scoring.closing import Rules
from earlybell.workspace import Workspace


def take_events(
    workspace: Workspace, advance: Callable[[float], None] = lambda share: None
) -> None:
    """Store all that the journal holds, and close no day."""
    _replay(workspace, Rules(workspace.days, None), advance)


def close_days(workspace: Workspace, blend: Blend, through: Mapping[str, int]) -> None:
    """Score and alert as a worker would, but with no destination, so that nothing is sent."""
    publish(
        workspace.log,
        CLOCK_SOURCE,
        [close(course, day, time.time()) for course, day in through.items()],
    )
    policy = Policy.of(workspace.settings)
    _replay(workspace, Rules(workspace.days, blend, policy), lambda share: None)


def _replay(workspace: Workspace, rules: Rules, advance: Callable[[float], None]) -> None:
    journal, checkpoints = workspace.log, workspace.checkpoints
    assert isinstance(journal, Journal)
    lease, offset = checkpoints.take(0)
    partition = Partition(0, offset, rules, checkpoints)
    while (batch := journal.read(partition.offset)).messages:
        deque(partition.apply(in_pieces(batch.messages)), maxlen=0)
        checkpoints.save(lease, partition.take_checkpoint(time.time()), (), time.time())
        advance(partition.offset / batch.end)
