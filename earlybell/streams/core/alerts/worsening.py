"""Tells when a case is clearly worse than its tutor last heard."""

from collections.abc import Sequence

from msgspec import Struct

from earlybell.store.state.records import OF_ACTIVITY, SILENCES

RETURN_DAYS = 7  # The least between a case's opening or return and its next return.
RELAPSE_DAYS = 14  # A concern that has been gone this long is news again.
RISK_RISE = 0.25
LEAST_MISSED = 2

# Low marks are not named: the history keeps these words, and a mark may yet be withheld.
_NEWS = {
    "never_started": "has not started",
    "stopped": "has stopped being active",
    "fading": "has become much less active",
    "missed_classes": "has been missing classes",
    "missed_work": "has missed work",
}
# A tutor who knows of the first learns nothing from the others.
_COVERS = {kind: (kind, *OF_ACTIVITY) for kind in SILENCES}


class LastHeard(Struct, array_like=True):
    """How things stood when the case was opened, or last came back."""

    day: int
    reviewed: int  # The last close that looked at it. Breaks and outages are passed over.
    risk: float
    model: str
    missed: int  # Pieces of work.
    concerns: dict[str, int]  # By kind: the last day on which it held.

    @classmethod
    def on(
        cls, day: int, risk: float, model: str, missed: int, kinds: Sequence[str]
    ) -> "LastHeard":
        heard = cls(day, day, round(risk, 3), model, missed, {})
        heard._note(kinds, day)
        return heard

    @property
    def is_over(self) -> bool:
        """No concern has held for so long that any would be news again."""
        return self.reviewed - max(self.concerns.values(), default=self.day) >= RELAPSE_DAYS

    def news(
        self, day: int, risk: float, model: str, missed: int, kinds: Sequence[str]
    ) -> list[str]:
        """How the student is clearly worse at this close. Each thing is said once."""
        if model != self.model:  # Two models' risks cannot be compared.
            self.risk, self.model = round(risk, 3), model
        self.missed = min(self.missed, missed)
        long_ago, self.reviewed = self.reviewed - RELAPSE_DAYS, day
        new = [kind for kind in kinds if self.concerns.get(kind, 0) <= long_ago]
        self._note([kind for kind in kinds if kind not in new] if new else kinds, day)
        if day < self.day + RETURN_DAYS or not kinds:
            return []
        news = [_NEWS.get(kind, "has a new concern") for kind in new] if new else []
        has_doubled = missed >= max(LEAST_MISSED, 2 * self.missed)
        if has_doubled and "missed_work" in kinds and "missed_work" not in new:
            news.append("has missed more work")
        if not news and risk >= self.risk + RISK_RISE:
            news.append("is at much higher risk")
        if news:
            self.day, self.risk, self.missed = day, max(self.risk, round(risk, 3)), missed
            self._note(new, day)
        return news

    def _note(self, kinds: Sequence[str], day: int) -> None:
        for kind in kinds:
            for covered in _COVERS.get(kind) or (kind,):
                self.concerns[covered] = day
