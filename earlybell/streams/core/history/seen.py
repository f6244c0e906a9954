"""Tells new events from duplicates, for all of a worker's courses in one call.

It is a hash table in two arrays. Python's sets would take five times the memory, and a step of the
interpreter for each event. A pair's hash gives its first slot, and the step to the next one if that
is taken (double hashing). All the pairs of a call take each step together.
"""

import secrets
from collections.abc import Sequence
from weakref import WeakValueDictionary

import numpy as np

from earlybell.streams.core.history.ledger import LedgerDay

_LEAST_BITS = 12
_KEYS_AT_ONCE = 16_000  # Their arrays stay in the processor's cache.
_FREE = 0  # As an owner.


class SeenEvents:
    """Holds pairs: an event's key, and its owner, which is the number of a ledger day."""

    def __init__(self) -> None:
        self._ledger_days: WeakValueDictionary[int, LedgerDay] = WeakValueDictionary()
        self._last_number = _FREE
        # Secret, since a client can choose its events' keys, and so could make them collide.
        self._factors = [np.uint64(secrets.randbits(64) | 1) for _ in range(2)]
        self._clear(_LEAST_BITS)

    def add(self, days: Sequence[LedgerDay], which: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Which keys are new to their day, `days[which]`. Of repeats, the first is."""
        if unknown := dict.fromkeys(day for day in days if day.number is None):
            for day in unknown:
                day.number = self._last_number = self._last_number + 1
                self._ledger_days[day.number] = day
            held = [day.records()["key"] for day in unknown]
            owners = np.array([day.number for day in unknown], np.uint32)
            self._add(owners.repeat([*map(len, held)]), np.concatenate(held))
        return self._add(np.array([day.number for day in days], np.uint32)[which], keys)

    def _add(self, owners: np.ndarray, keys: np.ndarray) -> np.ndarray:
        if 3 * (self._used + len(keys)) > 2 * len(self._keys):
            self._make_room(len(keys))
        is_new, mask = np.zeros(len(keys), bool), len(self._keys) - 1
        mixed = (keys ^ keys >> 32) * self._factors[0] + owners
        mixed = (mixed ^ mixed >> 32) * self._factors[1]
        slots = (mixed >> 64 - self._bits).view(np.intp)
        steps = mixed.view(np.intp) >> 16 | 1  # Odd, so that a search visits every slot.
        places = np.arange(len(keys))
        while len(places):
            # Each writes its place into the free slot that it wants, and the last write stays.
            # They go in reverse, so that the first of several repeats is the one that wins.
            free = (self._owners[slots] == _FREE).nonzero()[0][::-1]
            wanted = slots[free]
            self._owners[wanted] = free
            won = free[self._owners[wanted] == free]
            taken = slots[won]
            self._owners[taken], self._keys[taken] = owners[won], keys[won]
            is_new[places[won]] = True
            self._used += len(won)
            (left,) = ((self._keys[slots] != keys) | (self._owners[slots] != owners)).nonzero()
            places, owners, keys, steps = places[left], owners[left], keys[left], steps[left]
            slots = slots[left] + steps & mask
        return is_new

    def _make_room(self, more: int) -> None:
        """Drops the days that have left memory, or that were numbered anew after a removal."""
        numbers = [number for number, day in self._ledger_days.items() if day.number == number]
        (kept,) = np.isin(self._owners, numbers).nonzero()
        owners, keys = self._owners[kept], self._keys[kept]
        self._clear(max(_LEAST_BITS, (5 * (len(kept) + more) // 2).bit_length()))
        for start in range(0, len(kept), _KEYS_AT_ONCE):
            piece = slice(start, start + _KEYS_AT_ONCE)
            self._add(owners[piece], keys[piece])

    def _clear(self, bits: int) -> None:
        self._bits, self._used = bits, 0
        self._keys, self._owners = np.zeros(1 << bits, np.uint64), np.zeros(1 << bits, np.uint32)
