"""Who came to which class, and how unusual each student's absences are."""

from typing import NamedTuple

import numpy as np

from earlybell.events import PRESENCES
from earlybell.streams.core.features.groups import Groups, ranges
from earlybell.streams.core.features.roster import Roster, Spell
from earlybell.streams.core.features.stack import Stack
from earlybell.streams.core.features.summary import ATTENDANCE_COLUMNS, Column
from earlybell.streams.core.history.facts import Kind, class_and_presence
from earlybell.streams.core.history.runs import FOREVER

LATE, ABSENT, EXCUSED, CANCELLED = map(PRESENCES.index, ("late", "absent", "excused", "cancelled"))
LEAST_TURNOUT = 0.1  # With less, the class is taken to have been cancelled.
LEAST_RUN_DAYS = 3
LEAST_DAYS_FOR_THRESHOLD, LEAST_MISSED_FOR_THRESHOLD = 4, 2
LEAST_DAYS_FOR_RATE = 6
CURRENT_DAYS = 28  # An older class says nothing of the present.
_USUAL_ABSENCE, _LEAST_ABSENCE = 0.15, 0.05
_PRIOR_PEERS, _PRIOR_DAYS = 4, 6  # How much it takes to outweigh what is usual.
_FAR_BELOW = 0.25
_STOPPED_TOGETHER_DAYS = 3
# The prior, as logits: for missing every class that the others came to, and for each day of a run.
_ALWAYS_ABSENT, _EACH_DAY_OF_A_RUN = 3.0, 0.35
_MOST_OFFLINE = 0.6  # See `offline_shares`.


class Register(NamedTuple):
    """The last word on each student and class: student by student, and oldest first."""

    rows: np.ndarray
    times: np.ndarray  # Of the class.
    days: np.ndarray
    presences: np.ndarray  # Places in PRESENCES.
    classes: np.ndarray  # Equal for those who were due at one class.
    counts: np.ndarray  # They came, or were absent without excuse from a class that took place.
    turnouts: np.ndarray  # The share of the class that came.

    @property
    def came(self) -> np.ndarray:
        return np.asarray(self.presences <= LATE)

    def take(self, which: np.ndarray | slice) -> "Register":
        return Register._make([column[which] for column in self])

    def of_rows(self, start: int, stop: int) -> "Register":
        return self.take(slice(*map(self.rows.searchsorted, (start, stop))))


_EMPTY = Register._make(np.empty(0, kind) for kind in (int, float, int, int, int, bool, float))


def register_of(stack: Stack, roster: Roster, leave: list[Spell]) -> Register:
    found = stack.facts(Kind.ATTENDANCE)
    if not len(found.rows):
        return _EMPTY
    times, presences = class_and_presence(found.values)
    order = np.lexsort((found.items, times, found.rows))  # Stable, so corrections come last.
    order = order[_ends(found.rows[order], times[order], found.items[order])]
    # Of classes at one time, any that they came to is last, in whatever order the events came.
    order = order[np.lexsort((-presences[order], times[order], found.rows[order]))]
    owners, rows, sessions = found.owners[order], found.rows[order], found.items[order]
    times, presences = times[order], presences[order]
    days = stack.days.of_each(times)

    is_kept = roster.member[rows] & (stack.first[owners] <= times) & (times <= stack.until[owners])
    is_untimed = stack.days.of_each(times - 1) < days
    repeats, timed = _given_twice(stack, rows, days, sessions, is_kept & is_untimed, is_kept)
    presences = _reconciled(presences, repeats, timed)
    is_kept[repeats] = False
    was_due = (roster.joined[rows] <= days) & (days < roster.withdrew[rows])
    for row, first, last in leave:
        own = slice(*rows.searchsorted([row, row + 1]))
        was_due[own] &= (days[own] < first) | (last < days[own])
    came = is_kept & (presences <= LATE)
    counts = came | (is_kept & was_due & (presences == ABSENT))
    classes = _classes(owners, days, sessions, times, came)
    turnouts = classes.mean(came, counts)[classes.of]
    counts &= came | (turnouts >= LEAST_TURNOUT)
    register = Register(rows, times, days, presences, classes.of, counts, turnouts)
    return register.take(is_kept & (presences != CANCELLED))


def _given_twice(
    stack: Stack,
    rows: np.ndarray,
    days: np.ndarray,
    sessions: np.ndarray,
    is_untimed: np.ndarray,
    is_kept: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of places: a mark with only a date, and that student's mark for a time on that date.

    They are of one class, unless the first has a name that the second does not share.
    """
    (untimed,), (timed,) = is_untimed.nonzero(), (is_kept & ~is_untimed).nonzero()
    keys = rows * FOREVER + days  # They are in order.
    find = keys[timed].searchsorted
    which, places = ranges(find(keys[untimed]), find(keys[untimed], "right"))
    untimed, timed = untimed[which], timed[places]
    labels, which = np.unique(
        [stack.owners[rows[untimed]], sessions[untimed]], axis=1, return_inverse=True
    )
    names = (stack.moments[owner].history.labels.names[label] for owner, label in labels.T.tolist())
    # Readers call a date's second class "#2".
    is_unnamed = np.array([name[:1] in ("", "#") for name in names], bool)[which.ravel()]
    is_same = is_unnamed | (sessions[untimed] == sessions[timed])
    return untimed[is_same], timed[is_same]


def _reconciled(presences: np.ndarray, untimed: np.ndarray, timed: np.ndarray) -> np.ndarray:
    """Nothing says which of two such marks is the later, so an absence stands only if both agree.

    To be present on a date does not say which of its several classes the student came to.
    """
    said, presences = presences[untimed], presences.copy()
    has_one_class = np.bincount(untimed)[untimed] == 1
    overrules = (presences[timed] == ABSENT) & ((said > ABSENT) | ((said <= LATE) & has_one_class))
    presences[timed[overrules]] = said[overrules]
    return presences


def _ends(*keys: np.ndarray) -> np.ndarray:
    """Of sorted keys: the last of each run of equals."""
    return np.append(np.any([key[1:] != key[:-1] for key in keys], axis=0), True)


def _grouped(*keys: np.ndarray) -> Groups:
    order = np.lexsort(keys)
    ends, numbers = _ends(*(key[order] for key in keys)), np.empty(len(order), np.intp)
    numbers[order] = ends.cumsum() - ends
    return Groups(numbers, int(ends.sum()))


def _classes(
    owners: np.ndarray, days: np.ndarray, sessions: np.ndarray, times: np.ndarray, came: np.ndarray
) -> Groups:
    """A class is a time and a name, unless a card reader gave each student a time of their own."""
    by_day = _grouped(owners, days, sessions)
    by_time = _grouped(by_day.of, times)
    arrivals = by_day.totals(came / np.maximum(by_time.totals(came), 1)[by_time.of]).round()
    is_stamped = arrivals > np.maximum(1, by_day.totals(came) / 2)
    own = np.where(is_stamped[by_day.of], by_time.size + by_day.of, by_time.of)
    return Groups(own, by_time.size + by_day.size)


def summarise_attendance(
    summary: np.ndarray, stack: Stack, register: Register, threshold: float
) -> None:
    """Fill in the attendance columns of every row, after those of activity and rhythm."""
    out = summary.T
    out[ATTENDANCE_COLUMNS] = 0
    if not register.counts.any():
        return
    register = register.take(register.counts)
    rows, came, missed = register.rows, register.came, ~register.came
    by_student, today = Groups(rows, stack.size), stack.by_row(stack.day)
    totals = by_student.totals
    # One day in bed is one absence, however many lessons it had.
    ends = _ends(rows, register.days)
    day_numbers = ends.cumsum() - ends
    weights = 1 / np.bincount(day_numbers)[day_numbers]
    days_ago = by_student.most(day_numbers)[rows] - day_numbers  # In their days of class.
    places = np.arange(1, len(rows) + 1)
    in_run = places > by_student.most(places * came)[rows]

    chances = _chances_of_absence(register)
    days, days_missed, run = totals(weights), totals(weights * missed), totals(weights * in_run)
    run = np.floor(run + 1e-9)
    usual = np.maximum(by_student.mean(chances, weights), _LEAST_ABSENCE)
    before = weights * ~in_run
    habit = (totals(before * missed) + _PRIOR_DAYS * usual) / (totals(before) + _PRIOR_DAYS)
    by_run = -totals(weights * in_run * np.log(np.maximum(chances, habit[rows])))
    by_run = np.where(run >= LEAST_RUN_DAYS, by_run - (run == LEAST_RUN_DAYS), 0)
    is_lately = totals(missed & (days_ago < LEAST_RUN_DAYS)) > 0
    by_rate = _surprise_of_rate(days.round(), days_missed, usual) * is_lately

    attended, absences = totals(came), totals(missed)
    last_came = by_student.most(register.days * came)
    excess = (days_missed - days * usual) / (days + LEAST_RUN_DAYS)
    prior = _ALWAYS_ABSENT * excess + _EACH_DAY_OF_A_RUN * np.clip(run - 1, 0, 3)
    out[Column.ABSENCE] = np.clip(prior, -1, 3).round(6)
    out[Column.CLASSES_ATTENDED], out[Column.CLASSES_MISSED] = attended, absences
    out[Column.ABSENCE_SURPRISE] = np.maximum(by_run, by_rate)
    out[Column.ABSENT_LATELY] = is_lately & (by_student.most(register.days) > today - CURRENT_DAYS)
    out[Column.UNDER_THRESHOLD] = threshold * (
        (attended < threshold * (attended + absences) - 1e-9)
        & (days.round() >= LEAST_DAYS_FOR_THRESHOLD)
        & (absences >= LEAST_MISSED_FOR_THRESHOLD)
    )
    out[Column.LAST_CLASS] = last_came
    _note_who_comes(out, stack, run)


def _note_who_comes(out: np.ndarray, stack: Stack, run: np.ndarray) -> None:
    """Whose silence online is no sign that they have gone. `run` is in days of class."""
    last_came = out[Column.LAST_CLASS].astype(np.intp)
    # In days that count, so that a break does not use them up.
    weeks_ago = stack.counted_after(stack.owners, last_came) / out[Column.DAYS_A_WEEK].clip(1)
    comes = (last_came > 0) & (weeks_ago < CURRENT_DAYS / 7) & (run < LEAST_RUN_DAYS)
    has_carried_on = last_came > out[Column.LAST_CLICK] + _STOPPED_TOGETHER_DAYS
    out[Column.COMES_TO_CLASS] = comes
    out[Column.STUDIES_OFFLINE] = comes & (has_carried_on | ((run == 0) & (weeks_ago <= 1)))


def _chances_of_absence(register: Register) -> np.ndarray:
    """Going by the others who came to their previous class: those who have gone set no standard."""
    rows, came = register.rows, register.came
    is_peer = np.append(True, came[:-1] | (rows[1:] != rows[:-1]))
    peers, absent = (
        np.bincount(register.classes, each)[register.classes] - each
        for each in (is_peer, is_peer & ~came)
    )
    chances = (absent + _PRIOR_PEERS * _USUAL_ABSENCE) / (peers + _PRIOR_PEERS)
    return np.asarray(np.maximum(chances, _LEAST_ABSENCE))


def _surprise_of_rate(days: np.ndarray, missed: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Minus the log of a bound on the probability of missing so many. 0 unless it is half."""
    own = np.clip(missed / np.maximum(days, 1), 1e-9, 1 - 1e-9)
    divergence = own * np.log(own / usual) + (1 - own) * np.log((1 - own) / (1 - usual))
    is_low = (days >= LEAST_DAYS_FOR_RATE) & (own >= np.maximum(0.5, usual + _FAR_BELOW) - 1e-9)
    return np.asarray(days * divergence * is_low)


def offline_shares(summary: np.ndarray) -> np.ndarray:
    """How much of the risk that comes from few clicks is taken off, for coming to class."""
    rates = np.fmax(attendance_rates(summary), 0)
    return np.asarray(_MOST_OFFLINE * rates * summary[:, Column.STUDIES_OFFLINE])


def attendance_rates(summary: np.ndarray) -> np.ndarray:
    """NaN for a student with no class that counts."""
    attended = summary[:, Column.CLASSES_ATTENDED].astype(float)
    classes = attended + summary[:, Column.CLASSES_MISSED]
    return np.asarray(attended / np.where(classes > 0, classes, np.nan))
