import math
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple

from earlybell import events
from earlybell.days import ANYWHERE_ON_EARTH, Days
from earlybell.streams.core.history.fact_codes import Fact, event_of, facts_in
from earlybell.streams.core.history.facts import Facts, Kind
from earlybell.streams.core.history.names import Names

HEAD = {"id": "e", "time": datetime(2025, 9, 1, tzinfo=UTC), "course": "C"}
OWN = HEAD | {"student": "s"}
ZONES = [UTC, ANYWHERE_ON_EARTH, timezone(timedelta(hours=14))]
shares, points = st.floats(0, 1), st.floats(-1e9, 1e9)
edges = [*map(datetime.fromisoformat, ["1990-01-01", "2025-09-09T23:59:59", "2098-12-31T23:59:59"])]
dues = st.none() | st.builds(
    lambda due, zone: due.replace(tzinfo=zone),
    st.sampled_from(edges) | st.datetimes(edges[0]),
    st.sampled_from(ZONES),
)


def built(kind, head, **fields):
    return st.builds(kind, **{name: st.just(value) for name, value in head.items()}, **fields)


ESSAY, flag = {"assessment": "Essay"}, st.booleans()
any_event = st.one_of(
    built(events.Mark, OWN | ESSAY, score=shares, withheld=flag, unconfirmed=flag),
    built(events.Mark, OWN | ESSAY, points=points, withheld=flag, unconfirmed=flag),
    built(events.Total, OWN, score=st.none() | shares, points=st.none() | points),
    built(events.Staff, OWN, unconfirmed=flag),
    built(events.Leave, OWN, end=st.dates()),
    built(
        events.Enrolment,
        OWN,
        undated=flag,
        role=st.sampled_from([None, "student", "unknown"]),
        attributes=st.fixed_dictionaries({"credits": st.sampled_from([60.0, "inf", "nan"])}),
    ),
    built(events.Assessment, HEAD | ESSAY, due=dues, optional=flag, offline=flag),
    built(events.Assessment, OWN | ESSAY, due=dues, exempt=flag, offline=flag),
)


def retold(facts, labels, head):
    event = event_of(facts, head, labels.names, Days("Pacific/Auckland"))
    return sorted(facts_in(events.decoder.decode(events.encoder.encode(event)), labels))


@settings(max_examples=400)
@given(any_event)
def test_an_event_told_again_gives_the_same_facts(event):
    labels = Names()
    facts = sorted(facts_in(event, labels))
    assert facts
    head = OWN if getattr(event, "student", None) else HEAD
    np.testing.assert_equal([*map(astuple, retold(facts, labels, head))], [*map(astuple, facts)])


@pytest.mark.parametrize(
    ("kind", "stored", "meant"),
    [
        (Kind.ON_LEAVE, date.max.toordinal(), events.NO_END.toordinal()),
        (Kind.ON_LEAVE, 1, 1),
        *(
            (kind, datetime(year, month, day, tzinfo=zone).timestamp(), math.inf)
            for kind in (Kind.DUE, Kind.OWN_DUE)
            for year, month, day in ((1, 1, 1), (1970, 1, 1), (9999, 12, 31))
            for zone in ZONES[1:]
        ),
    ],
)
def test_an_unbounded_date_of_the_first_release_means_none(kind, stored, meant):
    facts, labels = Facts(lambda rows: rows), Names()
    facts.load(np.array([kind, 0, labels["Essay"], 1e9, stored, 0], float).tobytes())
    assert facts.all_of(kind).values.tolist() == [meant]

    beside, head = ([Fact(Kind.WEIGHT, 0, 1.0)], HEAD) if kind == Kind.DUE else ([], OWN)
    assert retold([Fact(kind, 0, stored), *beside], labels, head) == [Fact(kind, 0, meant), *beside]
