"""A dictionary for each partition, in little more room than one takes.

Every partition reads the same aliases, voids and erasures, but each at its own pace. What they
all agree on is held once. Only a key on which they differ is held with who believes what.
A set of partitions is an integer, in which bit n stands for partition n.
"""

from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from typing import Any, Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Knowledge(Generic[K, V]):
    def __init__(self, everyone: int) -> None:
        self.everyone = everyone
        self.agreed: dict[K, V] = {}
        self.in_flight: dict[K, dict[V, int]] = {}  # Each value, with the partitions that hold it.

    def versions(self, key: K) -> dict[V, int]:
        if key in self.agreed:
            return {self.agreed[key]: self.everyone}
        return self.in_flight.get(key, {})

    def replace(self, key: K, versions: dict[V, int]) -> None:
        """Partitions that hold none of the versions do not know the key."""
        self.agreed.pop(key, None)
        self.in_flight.pop(key, None)
        if self.everyone in versions.values():
            (self.agreed[key],) = versions
        elif versions:
            self.in_flight[key] = versions
        if not self.in_flight:
            self.in_flight.clear()  # A dictionary keeps its room until it is cleared.

    def tell(self, partitions: int, key: K, value: V | None) -> None:
        """None makes them forget the key."""
        if partitions == self.everyone and value is not None and key not in self.in_flight:
            self.agreed[key] = value
            return
        versions = held_by(~partitions, self.versions(key))
        if value is not None:
            versions[value] = versions.get(value, 0) | partitions
        self.replace(key, versions)

    def gather(self, sources: Mapping["Knowledge[K, V]", int]) -> None:
        """Fill it from others, each of which speaks for some of its partitions."""
        first, *others = sources
        self.agreed.update(first.agreed)
        differing = {key for source in sources for key in source.in_flight}
        for other in others:
            differing.update(key for key, _ in first.agreed.items() ^ other.agreed.items())
        for key in differing:
            self.replace(key, {})
            for source, partitions in sources.items():
                for value, holders in held_by(partitions, source.versions(key)).items():
                    self.tell(holders, key, value)


class Known(Collection[K], Generic[K, V]):
    """What one partition knows."""

    def __init__(self, knowledge: Knowledge[K, V], partition: int) -> None:
        self.knowledge, self._bit = knowledge, 1 << partition

    def get(self, key: K) -> V | None:
        if key not in self.knowledge.in_flight:
            return self.knowledge.agreed.get(key)
        return next(iter(held_by(self._bit, self.knowledge.in_flight[key])), None)

    def learn(self, key: K, value: V | None) -> None:
        self.knowledge.tell(self._bit, key, value)

    def __contains__(self, key: Any) -> bool:
        knowledge = self.knowledge
        return key in knowledge.agreed or (key in knowledge.in_flight and bool(self.get(key)))

    def __iter__(self) -> Iterator[K]:
        return chain(self.knowledge.agreed, filter(self.get, self.knowledge.in_flight))

    def __bool__(self) -> bool:
        return bool(self.knowledge.agreed) or any(map(self.get, self.knowledge.in_flight))

    def __len__(self) -> int:
        return len(self.knowledge.agreed) + sum(key in self for key in self.knowledge.in_flight)


def held_by(partitions: int, versions: Mapping[V, int]) -> dict[V, int]:
    return {value: own for value, holders in versions.items() if (own := holders & partitions)}
