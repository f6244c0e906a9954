"""The table that tells duplicates, against Python's own sets."""

import numpy as np
import pytest

from earlybell.streams.core.history.ledger import RECORD, LedgerDay, Origin
from earlybell.streams.core.history.seen import SeenEvents


def add(seen, days, which, keys):
    """As the recorder does: what is new goes into its ledger."""
    is_new = seen.add(days, which, keys)
    for at, day in enumerate(days):
        records = np.zeros((is_new & (which == at)).sum(), RECORD)
        records["key"] = keys[is_new & (which == at)]
        day.add(records.tobytes(), Origin(), 0)
    return is_new.tolist()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shift", [0, 44], ids=["low bits", "high bits"])
def test_only_the_first_of_a_key_in_a_day_is_new(seed, shift):
    random, seen = np.random.default_rng(seed), SeenEvents()
    days, held = [LedgerDay(day, []) for day in range(5)], [set() for _ in range(5)]
    for _ in range(30):
        size, at = random.choice([0, 1, 40, 3000]), random.integers(5)
        keys = random.integers(8000, size=size).astype(np.uint64) << shift
        which, expected = random.integers(5, size=size), []
        for day, key in zip(which.tolist(), keys.tolist(), strict=True):
            expected.append(key not in held[day])
            held[day].add(key)
        assert add(seen, days, which, keys) == expected
        if random.random() < 0.3:  # Voids take some back.
            held[at] -= set(days[at].remove(random.random(days[at].size) < 0.5).tolist())
        elif chunk := days[at].take_chunk("course", closed=True):  # It is saved and read back.
            days[at] = LedgerDay(at, [chunk.ledger])


def test_days_that_have_left_memory_give_up_their_room():
    seen, keys = SeenEvents(), np.arange(1000, dtype=np.uint64)
    for day in range(100):
        assert all(add(seen, [LedgerDay(day, [])], np.zeros(1000, int), keys))
    assert len(seen._keys) < 10_000
