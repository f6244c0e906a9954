"""Plain tables of marks, totals, outcomes and due dates."""

from datetime import UTC, datetime

import pytest

from earlybell.errors import EarlybellError
from earlybell.producers.files import read_paths
from earlybell.producers.memory import Memory
from tests.intake.samples import options, read, save
from tests.producers.test_gradebooks import excused, marks, outcomes, said, totals

MARKS = "course,student,assessment,score"


@pytest.fixture
def table(tmp_path):
    return lambda *lines, **given: read(save(tmp_path, "table.csv", *lines), **given)


@pytest.fixture
def next_file(tmp_path):
    """Reads files one after another, remembering as a store does."""
    memory = Memory()

    def read_next(*lines, day=None):
        as_of = day and datetime(2025, 9, day, tzinfo=UTC)
        given = options(courses=("B",), as_of=as_of)
        chunks = read_paths([save(tmp_path, "next.csv", *lines)], given, memory)
        return [event for chunk in chunks for event in chunk.events]

    return read_next


def of(tag, events):
    return [event for event in events if event.__struct_config__.tag == tag]


def test_a_maximum_is_never_guessed(table):
    rows = MARKS, "B,S1,Essay,16", "B,S2,Essay,24", "B,S1,Exam,80", "B,S2,Exam,40%"
    assert list(marks(table(*rows)).values()) == ["16 points", "24 points", "80 points", 0.4]
    assert list(marks(table(*rows, out_of=32)).values()) == [0.5, 0.75, "80 points", 0.4]
    assert marks(table(f"{MARKS} (%)", "B,S1,Essay,16")) == {("S1", "Essay"): 0.16}


def test_a_maximum_that_comes_later_turns_raw_marks_into_scores(next_file):
    (raw,) = next_file(MARKS, "B,S1,Essay,16", day=10)
    (scored,) = of("mark", next_file("assessment,out_of", "essay,32"))
    assert (scored.assessment, scored.score, scored.points) == ("Essay", 0.5, None)
    assert 0 < (scored.time - raw.time).total_seconds() < 1
    assert not of("mark", next_file("assessment,out_of", "essay,32"))


def test_points_beside_percentages_teach_the_maximum(next_file):
    people = "First name,Last name,ID number"
    next_file(f"{people},Quiz: A (Real),Quiz: A (Percentage)", "Ada,Kern,S1,7.00,23.33 %")
    (mark,) = of("mark", next_file(f"{people},Quiz: A (Real)", "Ada,Kern,S1,15.00"))
    assert mark.score == 0.5


def test_words_in_place_of_a_mark(table):
    cells = "7/10", "EX", "absent", "needs grading", "B+", "sevn"
    result = table(MARKS, *(f"B,S{number},Essay,{cell}" for number, cell in enumerate(cells)))
    assert marks(result) == {
        ("S0", "Essay"): 0.7,
        ("S3", "Essay"): "withheld",
        ("S4", "Essay"): "withheld",
    }
    assert excused(result) == [("S1", "Essay")]
    assert [each.reason for each in result.rejections] == ['"sevn" is not a number']


def test_a_withheld_mark_has_no_number_and_its_release_wins_whatever_its_date(next_file):
    header = f"{MARKS},out_of,marked,withheld"
    (hidden,) = next_file(header, "B,S1,3,5,100,2025-09-12,1")
    (released,) = next_file(header, "B,S1,3,5,100,2025-09-10,0")
    assert (hidden.withheld, hidden.score, hidden.points) == (True, None, None)
    assert released.score == 0.05 and released.time > hidden.time


def test_a_later_gradebook_takes_back_a_cleared_mark_and_an_excusal(next_file):
    header = "Student,Quiz /10,Essay /10"
    next_file(header, "S1,0,EX", "S2,5,5", day=10)
    earlier = next_file(header, "S1,,EX", "S2,5,5", day=9)
    assert [each.student for each in of("mark", earlier)] == ["S2", "S2"]
    later = next_file(header, "S1,,", "S2,5,5", day=12)
    assert said(of("mark", later)[0]) == "withheld"
    assert [(each.student, each.exempt) for each in of("assessment", later)] == [("S1", False)]


def test_two_assessments_with_one_title_stay_two(next_file):
    rows = "q1,Weekly quiz,2025-09-10", "q2,Weekly quiz,2025-09-24", "30,Weekly quiz,2025-09-30"
    for _ in range(2):
        found = of("assessment", next_file("assessment,title,due", *rows))
        assert [each.assessment for each in found] == ["q1", "q2", "30"]
    found = next_file(MARKS, "B,S1,q2,70%", "B,S1,Weekly quiz,10%")
    assert [each.assessment for each in of("mark", found)] == ["q2"]


def test_an_id_that_joined_a_gradebooks_title_keeps_to_it(next_file):
    next_file("First name,Last name,ID number,Quiz: Cells (Percentage)", "Ada,Kern,S1,50 %")
    (due,) = of("assessment", next_file("assessment,title,due", "30,Cells,2025-09-10"))
    (mark,) = of("mark", next_file(MARKS, "B,S1,30,70%"))
    assert due.assessment == mark.assessment == "Quiz: Cells"


def test_one_name_with_two_due_dates_keeps_the_later_and_says_so(table):
    result = table("course,assessment,due", "B,Quiz,2025-09-24", "B,Quiz,2025-09-10")
    assert [each.due.day for each in result.events] == [24]
    assert "give each its own id" in result.rejections[0].reason


@pytest.mark.parametrize("step", [1, -1])
def test_a_students_own_date_beats_their_groups(table, step):
    rows = ["B,S1,A,,2025-09-12", "B,S1,A,G1,2025-09-24"]
    rows += ["B,S2,A,G1,2025-09-24", "B,S2,A,G2,2025-09-20"]
    result = table("course,student,assessment,group,due", *rows[::step])
    assert sorted((each.student, each.due.day) for each in result.events) == [
        ("S1", 12),
        ("S2", 24),
    ]


def test_a_deadline_that_is_a_date_ends_everywhere_unless_a_zone_is_set(table):
    rows = "course,assessment,due", "B,A,2025-09-10", "B,C,2025-09-10 17:00"
    for is_zone_set, end in (False, "11 11:59"), (True, "10 23:59"):
        found = table(*rows, is_zone_set=is_zone_set).events
        assert [f"{each.due.astimezone(UTC):%d %H:%M}" for each in found] == [end, "10 17:00"]


def test_course_totals(table):
    rows = "course,student,running_total,out_of", "B,S1,18,24", "B,S2,18,", "B,S3,,"
    assert totals(table(*rows)) == {"S1": 0.75, "S2": "18 points", "S3": None}


def test_a_result_that_is_a_number_is_held_against_the_pass_mark(table):
    rows = "course,student,result", "B,S1,4", "B,S2,1", "B,S3,2.5", "B,S4,absent", "B,S5,"
    assert outcomes(table(*rows, pass_mark=2.5, out_of=5)) == {
        **{"S1": (True, 0.8), "S2": (False, 0.2), "S3": (True, 0.5)},
        **{"S4": (False, None), "S5": (False, 0)},
    }
    with pytest.raises(EarlybellError, match="--pass-mark"):
        table(*rows)
    ticks = outcomes(table("course,student,result", "B,S1,1", "B,S2,0"))
    assert ticks == {"S1": (True, None), "S2": (False, None)}


def test_a_blank_is_no_fail_while_most_results_are_still_to_come(table):
    result = table("course,student,final mark", "B,S1,70", "B,S2,", "B,S3,", pass_mark=40)
    assert outcomes(result) == {"S1": (True, None)}


def test_a_suspended_student_has_not_passed(table):
    rows = "course,student,status,final mark", "B,S1,active,70%", "B,S2,suspended,70%"
    assert outcomes(table(*rows, pass_mark=40)) == {"S1": (True, 0.7), "S2": (False, None)}
