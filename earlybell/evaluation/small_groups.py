"""Hides small groups, and enough beside them that subtraction does not give them back.

`groups` numbers the group of each row from 0, and `people` its student.
"""

from collections.abc import Sequence

import numpy as np

from earlybell.evaluation.intervals import count

LEAST_GROUP = 10  # Students.


def to_hide(
    groups: np.ndarray,
    people: np.ndarray,
    bases: Sequence[np.ndarray],
    hidden: np.ndarray | None = None,
) -> np.ndarray:
    """A mask of the groups. Each base picks the rows that a figure is worked out from.

    The total less the groups that are shown gives the hidden ones together, so the next smallest
    joins them until they too have enough students. Figures that follow from each other must be
    decided in one call.
    """
    size = groups.max() + 1
    hidden = np.zeros(size, bool) if hidden is None else hidden.copy()
    sizes = [_students(groups[base], people[base], size) for base in bases]
    for own in sizes:
        hidden |= _are_few(own)
    while True:
        for base, own in zip(bases, sizes, strict=True):
            (shown,) = (~hidden & (own > 0)).nonzero()
            if len(shown) and 0 < count(people[base & hidden[groups]]) < LEAST_GROUP:
                hidden[shown[own[shown].argmin()]] = True
                break
        else:
            return hidden


def pooled(groups: np.ndarray, people: np.ndarray, shown: Sequence[np.ndarray]) -> np.ndarray:
    """A mask of the groups that can be shown only as one.

    `shown` has the other ways in which the same rows are divided. If Wales has 40 students, of whom
    38 are in Cardiff, the two cannot both have a row.
    """
    everyone, hidden = [np.ones(len(groups), bool)], np.zeros(groups.max() + 1, bool)
    while not (hidden := to_hide(groups, people, everyone, hidden)).all():
        own = np.where(hidden[groups], len(hidden), groups)
        telling = np.zeros(len(groups), bool)
        for other in shown:
            telling |= _leave_few(own, other, people) | _leave_few(other, own, people)
        if not telling.any():
            break
        sizes = np.bincount(groups).astype(float)
        is_near = (np.bincount(groups, telling) > 0) & ~hidden
        hidden[np.where(is_near if is_near.any() else ~hidden, sizes, np.inf).argmin()] = True
    return hidden


def spans(weeks: np.ndarray, people: np.ndarray) -> list[range]:
    """Runs of weeks from week 0, each with enough students. Empty if there are too few in all."""
    found, first, stop = list[range](), 0, weeks.max(initial=-1) + 1
    for week in range(stop):
        if count(people[(first <= weeks) & (weeks <= week)]) >= LEAST_GROUP:
            found.append(range(first, week + 1))
            first = week + 1
    return [*found[:-1], range(found[-1].start, stop)] if found else []


def _leave_few(inner: np.ndarray, outer: np.ndarray, people: np.ndarray) -> np.ndarray:
    """The rows of inner groups that lie within an outer one, and nearly fill it between them."""
    one_outer = np.zeros(inner.max() + 1, np.intp)
    one_outer[inner] = outer
    is_within = (np.bincount(inner, outer != one_outer[inner]) == 0)[inner]
    if not is_within.any():
        return np.asarray(is_within)
    left = _students(outer[~is_within], people[~is_within], outer.max() + 1)
    return np.asarray(is_within & _are_few(left)[outer])


def _students(groups: np.ndarray, people: np.ndarray, size: int) -> np.ndarray:
    pairs = np.sort(people * size + groups)
    return np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] % size, minlength=size)


def _are_few(students: np.ndarray) -> np.ndarray:
    return np.asarray((students > 0) & (students < LEAST_GROUP))
