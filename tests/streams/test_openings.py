"""The history knows which resources each student opened, and when first."""

import random

from earlybell.identities import keys_of
from earlybell.privacy.export import export_person
from earlybell.store.state.identities import read_forgotten
from earlybell.streams.core.course import Course
from earlybell.streams.core.history.openings import DAY_MASK, KEY_SHIFT, resource_keys, rows_of
from tests.campus import COURSE, START, Campus, at, on

NAMES = dict(zip(resource_keys(keys_of([*"abcdef"])).tolist(), "abcdef", strict=True))


def opened(campus, since=-100, stored=False):
    """The first day, by student and resource."""
    (owned,) = campus.worker.partitions.values()
    if stored:
        history = Course(COURSE, campus.days, campus.checkpoints).history
    else:
        history = owned.partition.loaded.courses[COURSE].history
    openings = history.openings(START.toordinal() + since)
    return {
        (history.students.names[row], NAMES[each >> KEY_SHIFT]): (each & DAY_MASK)
        - START.toordinal()
        for each, row in zip(openings.tolist(), rows_of(openings).tolist(), strict=True)
    }


def test_the_first_day_is_found_in_any_order_from_any_day_and_after_a_restart(tmp_path):
    campus, draw = Campus(tmp_path), random.Random(0)
    campus.now = at(21).timestamp()
    clicks = [
        (f"s{draw.randrange(5)}", draw.choice([*"abcdef", None]), draw.randrange(20))
        for _ in range(120)
    ]
    for first in range(0, len(clicks), 30):
        own = clicks[first : first + 30]
        campus.send(*(campus.event("activity", who, day, resource=name) for who, name, day in own))
        if first == 30:
            campus.restart()
    for since in -100, 9, 3, -100:
        latest_first = sorted(clicks, key=lambda click: -click[2])
        first = {(who, name): day for who, name, day in latest_first if name and day >= since}
        assert opened(campus, since) == opened(campus, since, stored=True) == first


def test_a_void_an_alias_and_an_erasure_each_change_what_was_opened(campus):
    campus.now = at(6).timestamp()
    early = campus.event("activity", "ann", 1, resource="a")
    campus.send(
        early,
        campus.event("activity", "ann", 5, resource="a"),
        campus.event("activity", "ann@old", 3, resource="a"),
        campus.event("activity", "bob", 2, resource="b"),
    )
    campus.send(campus.event("void", target=early["id"]))
    assert opened(campus) == {("ann", "a"): 5, ("ann@old", "a"): 3, ("bob", "b"): 2}
    campus.send(campus.event("alias", of="student", name="ann", ids=["ann@old"]))
    assert opened(campus) == {("ann", "a"): 3, ("bob", "b"): 2}
    (held,) = export_person(campus.database, "bob")["courses"]
    assert held["opened"] == [{"day": on(2), "resource_hash": resource_keys(keys_of(["b"])).item()}]
    with campus.database.writing() as connection:
        forget = campus.event("forget", hashes=[read_forgotten(connection).hash("bob")])
    campus.send(forget)
    assert opened(campus) == opened(campus, stored=True) == {("ann", "a"): 3}


def test_a_course_that_joins_another_brings_its_openings(campus):
    campus.now = at(6).timestamp()
    campus.send(campus.event("activity", "ann", 4, resource="a"))
    campus.send(campus.event("activity", "bob", 0, resource="a", course="OLD"))
    campus.send(campus.event("alias", of="course", name=COURSE, ids=["OLD"]))
    campus.process()
    assert opened(campus) == {("ann", "a"): 4, ("bob", "a"): 0}
