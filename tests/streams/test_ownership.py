"""When a partition with unsaved changes is due its checkpoint."""

from types import SimpleNamespace

import pytest

from earlybell.streams.runtime.ownership import OwnedPartition


@pytest.mark.parametrize(
    ("is_busy", "backlog", "is_turn", "courses", "due_at"),
    [
        (False, False, False, 50, 1),
        (True, False, True, 50, 10),
        (True, False, False, 20_000, 20),
        (True, True, True, 50, 20),
        (True, True, True, 20_000, 200),
    ],
)
def test_no_change_waits_for_ever(is_busy, backlog, is_turn, courses, due_at):
    def is_due(now):
        partition, applied_at = SimpleNamespace(has_unsaved=True), now if is_busy else 0
        owned = OwnedPartition(None, partition, 0, 0, backlog=backlog, applied_at=applied_at)
        return owned.awaits_saving(now, is_turn, courses)

    assert next(now for now in range(300) if is_due(now)) == due_at
