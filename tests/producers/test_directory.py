"""A platform's events may join one person's ids, but never two people of a roster."""

import random
import time

import pytest

from earlybell.events import Alias
from earlybell.identities import Identities
from earlybell.producers.chunks import Chunk, Sighting
from earlybell.producers.files import read_paths
from earlybell.producers.identity.directory import Directory
from earlybell.producers.memory import Memory
from earlybell.producers.parsing.ids import person_id
from tests.intake.samples import options, save


class Campus:
    """Rosters and sightings go in. Who is who comes out as the worker would learn it."""

    def __init__(self, folder):
        self._folder, self._memory, self._identities = folder, Memory(), Identities()
        self.aliases = []

    def roster(self, header, *rows):
        path = save(self._folder, "roster.csv", header, *rows)
        for chunk in read_paths([path], options(), self._memory):
            self._learn(chunk)

    def sight(self, *sightings):
        Directory(self._memory, time.time()).settle(chunk := Chunk(sightings=set(sightings)))
        self._learn(chunk)

    def name_of(self, id_):
        name = self._identities.name_of("student", id_)
        assert name == Directory(self._memory, 0).student(id_), "the readers and the worker differ"
        return name

    def _learn(self, chunk):
        for event in chunk.events:
            if isinstance(event, Alias):
                self.aliases.append(event)
                self._identities.accept(self._identities.claims_in(event))


@pytest.fixture
def campus(tmp_path):
    return Campus(tmp_path)


@pytest.mark.parametrize("seed", range(150))
def test_no_sightings_join_two_rostered_people_or_take_an_id_from_one(campus, seed):
    chance = random.Random(seed)
    rows, people = [], []
    for n in range(4):
        number, moodle, email = (
            value if chance.random() < 0.6 else "" for value in (f"S{n}", f"1{n}", f"{n}@x.edu")
        )
        email = email if number else f"{n}@x.edu"
        rows.append(("7", number, moodle, email, f"Name {n}"))
        people.append([person_id(id_) for id_ in (number, moodle, email) if id_])
    ids = [id_ for own in people for id_ in own] + ["a", "b", "c", "d"]
    names = [None, *(f"Name {n}" for n in range(5))]

    def sighting():
        others = tuple(chance.sample(ids, chance.randrange(3)))
        login = chance.choice([None, chance.choice(ids)])
        return Sighting("7", chance.choice(ids), chance.choice(names), None, others, login)

    listed = set()
    for _ in range(14):
        if chance.random() < 0.25:
            some = chance.sample(range(4), chance.randint(1, 4))
            campus.roster("course,student,moodle id,email,name", *(rows[n] for n in some))
            listed.update(some)
        else:
            owners = {campus.name_of(people[n][0]) for n in listed}
            held = {id_: name for id_ in ids if (name := campus.name_of(id_)) in owners}
            campus.sight(*(sighting() for _ in range(chance.randint(1, 3))))
            assert {id_: campus.name_of(id_) for id_ in held} == held
        found = [{campus.name_of(id_) for id_ in people[n]} for n in listed]
        assert all(len(own) == 1 for own in found)
        assert len(set().union(*found)) == len(listed)
        for id_ in ids:
            campus.name_of(id_)


def test_two_addresses_that_a_platform_joined_are_two_people_of_a_later_roster(campus):
    ada, bo = person_id("ada@x.edu"), person_id("bo@x.edu")
    campus.sight(Sighting("7", ada, login=bo))
    campus.roster("course,email", "7,ada@x.edu", "7,bo@x.edu")
    assert (campus.name_of(ada), campus.name_of(bo)) == (ada, bo)


def test_two_rows_of_a_roster_are_not_joined_even_for_a_moment(campus):
    campus.sight(Sighting("7", "S2", roster_ids=("S1",)))
    campus.roster("course,student", "7,S1", "7,S2")
    assert campus.aliases == []


@pytest.mark.parametrize("roster_first", [True, False])
def test_an_id_that_names_two_rostered_people_joins_neither(campus, roster_first):
    steps = [
        lambda: campus.roster("course,student", "7,S1", "7,S2"),
        lambda: campus.sight(Sighting("7", "5", roster_ids=("S1", "S2"))),
    ]
    for step in steps if roster_first else steps[::-1]:
        step()
    assert campus.name_of("5") == "5"


def test_an_id_that_a_roster_takes_back_brings_its_login(campus):
    campus.roster("course,student", "7,S1")
    campus.sight(Sighting("7", "6", roster_ids=("S1",), login="bo"))
    assert campus.name_of("bo") == "S1"
    campus.roster("course,student,moodle id", "7,S2,6")
    assert (campus.name_of("6"), campus.name_of("bo")) == ("S2", "S2")


def test_an_id_that_once_held_a_login_can_still_be_joined(campus):
    for user in "567":
        campus.sight(Sighting("", user, login="reused"))
    campus.roster("course,student,moodle id", "7,S1,6")
    assert (campus.name_of("6"), campus.name_of("reused")) == ("S1", "7")
