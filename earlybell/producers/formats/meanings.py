"""What each platform's kinds of event mean here. meanings.toml holds the tables."""

import fnmatch
import re
import tomllib
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from earlybell.errors import EarlybellError
from earlybell.events import CHANNELS

BUILT_IN = Path(__file__).with_name("meanings.toml")
FACTS = ("submission", "mark", "result", "enrolment", "withdrawal", "passed", "staff", "marker")
_LONGEST_KIND = 300


class Meaning(NamedTuple):
    channel: str | None = None  # It is a click.
    facts: frozenset[str] = frozenset()
    skip: str | None = None


class Meanings:
    """The user's tables, then ours. The first pattern that fits a kind wins."""

    def __init__(self, own: Path | None = None) -> None:
        self._files = [own, BUILT_IN] if own else [BUILT_IN]
        self.of = lru_cache(16_384)(self._look_up)
        if own:
            _ = self._tables  # A mistake is reported now, and not at the first event.

    def _look_up(self, table: str, kind: str) -> Meaning | None:
        kind = kind[:_LONGEST_KIND].lower()
        return next((meaning for fits, meaning in self._tables[table] if fits.match(kind)), None)

    @cached_property
    def _tables(self) -> dict[str, list[tuple[re.Pattern[str], Meaning]]]:
        tables: dict[str, list[tuple[re.Pattern[str], Meaning]]] = {}
        for path in reversed(self._files):
            try:
                for name, rules in tomllib.loads(path.read_text("utf-8-sig")).items():
                    if not isinstance(rules, dict) or not (path == BUILT_IN or name in tables):
                        raise ValueError(f"`{name}` is not one of the tables {', '.join(tables)}")
                    own = [(_pattern(kind), _meaning(kind, text)) for kind, text in rules.items()]
                    tables[name] = own + tables.get(name, [])
            except (OSError, ValueError) as error:
                raise EarlybellError(f"Cannot read the meanings in {path}: {error}") from None
        return tables


def _pattern(kind: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, _spell_out(kind.lower()))))


def _spell_out(kind: str) -> Iterator[str]:
    """`a{b,c}` stands for `ab` and `ac`."""
    if braces := re.search(r"\{([^{}]*)\}", kind):
        for choice in braces[1].split(","):
            yield from _spell_out(kind[: braces.start()] + choice + kind[braces.end() :])
    else:
        yield kind


def _meaning(kind: str, text: object) -> Meaning:
    words = text.split() if isinstance(text, str) else []
    if words[:1] == ["skip"]:
        return Meaning(skip=" ".join(words[1:]) or kind)
    channels = [word for word in words if word not in FACTS]
    if not words or len(channels) > 1 or not set(channels) <= set(CHANNELS):
        raise ValueError(
            f'"{kind}" must be in quotes and mean "skip REASON", or at most one channel '
            f"({', '.join(CHANNELS)}) and any of {', '.join(FACTS)}"
        )
    return Meaning(channels[0] if channels else None, frozenset(words) - set(channels))
