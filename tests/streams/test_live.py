"""Risks between closes."""

import random

import pytest

from tests.campus import Campus


def live_day(folder, seed, restarts=False):
    """Standings and alerts after each few events of a day that has something of everything.

    There is no late click, as one leaves the class's norms as they were until the next close.
    """
    campus, draw, seen = Campus(folder).open_course(size=12), random.Random(seed), []
    campus.set_work("Essay", due=13, hour=9)
    campus.study(days=13, absent=["s07"])
    campus.hand_in("Essay", but=["s03", "s07"])
    students, sent = [*campus.students, "newcomer", "other-id"], []
    for step in range(90):
        campus.now += 600
        who, hour, feed = draw.choice(students), campus.hour, draw.choice([None, "log", "log"])
        click = {"channel": draw.choice(["quiz", "forum"]), "count": draw.randint(1, 9)}
        if step > 70 and draw.random() < 0.3:
            feed = "xapi"
        rare = [
            campus.event("mark", who, hour=hour, assessment="Essay", score=draw.random()),
            campus.event("withdrawal", who, hour=hour),
            campus.event("alias", hour=hour, name="s01", ids=["other-id"]),
            campus.event("void", target=draw.choice(sent)["id"] if sent else "none"),
            *sent[-1:],
        ]
        usual = campus.event("activity", who, hour=hour, feed=feed, **click)
        sent.append(draw.choice(rare) if draw.random() < 0.15 else usual)
        campus.publish(sent[-1:])
        campus.consume()
        if step % 7 == 0:
            campus.worker.save_all()
        if draw.random() < 0.6:
            if restarts:
                campus.worker.save_all()
                campus.restart()
            campus.process()
            seen += [*sorted(campus.standings(), key=lambda row: row["student"]), *campus.alerts()]
    return seen


@pytest.mark.parametrize("seed", range(3))
def test_a_table_kept_up_to_date_agrees_with_one_made_afresh(tmp_path, seed):
    kept = live_day(tmp_path / "kept", seed)
    afresh = live_day(tmp_path / "afresh", seed, restarts=True)
    assert len(kept) > 500
    for one, other in zip(kept, afresh, strict=True):
        # A classmate's small move is not written, and may cross a band's edge or another's rank.
        loose = {"rank", "band", "disengaging", "risk", "next_deadline"}
        assert [name for name in one.keys() - loose if one[name] != other[name]] == []
        assert one["risk"] == pytest.approx(other["risk"], abs=1e-3)


def test_marks_move_classmates_at_once_so_a_restart_changes_nothing(campus):
    def risks():
        return {row["student"]: row["risk"] for row in campus.standings()}

    campus.open_course(size=12).study(days=9)
    for student in campus.students[:8]:
        campus.send(campus.event("mark", student, hour=1, assessment="Essay", score=0.6))
    before = risks()
    for student in campus.students[8:]:
        campus.send(campus.event("mark", student, hour=1, assessment="Essay", score=0.1))
    after = risks()
    assert after["s00"] < before["s00"] - 0.01
    campus.restart()
    campus.send(campus.event("title", assessment="Essay", title="The essay"))
    assert risks() == pytest.approx(after, abs=0.001)


def test_a_student_whose_case_closed_itself_is_not_watched_at_once(campus):
    campus.open_course(size=20).study(days=13, absent=["s07"])
    assert campus.standing("s07")["status"] == "alert"
    campus.send(campus.event("withdrawal", "s07", hour=0.5))
    campus.send(campus.event("enrolment", "s07", hour=1))
    assert campus.standing("s07")["status"] == "ok"


def test_a_log_whose_clock_is_behind_is_no_backlog(campus):
    campus.wait(hours=13)
    for clicks in range(1, 4):
        campus.publish([campus.event("activity", "s01")])
        campus.now += 60
        campus.consume()
        campus.tick()
        assert campus.standing("s01")["activity"] == clicks


def test_a_click_saved_before_it_is_scored_is_scored_after_a_crash(campus):
    campus.open_course(size=5).study(days=2)
    for _ in range(2):
        campus.send(campus.event("activity", "s01", hour=1))
    before = campus.standing("s01")["activity"]
    campus.publish([campus.event("activity", "s01", hour=1)])
    campus.consume()
    campus.worker.save_all()
    assert campus.standing("s01")["activity"] == before
    campus.restart()
    campus.process()
    assert campus.standing("s01")["activity"] == before + 1


@pytest.mark.parametrize("kind", ["activity", "mark", "void"])
def test_among_steady_clicks_a_mark_or_void_is_saved_within_a_second_or_two(campus, kind):
    campus.open_course(size=5).study(days=2)
    campus.send(click := campus.event("activity", "s02", hour=1))
    news = {
        "activity": campus.event("activity", "s01", hour=1),
        "mark": campus.event("mark", "s01", hour=1, assessment="Essay", score=0.9),
        "void": campus.event("void", hour=1, target=click["id"]),
    }
    before = campus.checkpoints.offset(0)
    for event in news[kind], *(campus.event("activity", "s03", hour=1) for _ in range(3)):
        campus.now += 0.5
        campus.publish([event])
        campus.consume()
        campus.tick()
    assert (campus.checkpoints.offset(0) > before) == (kind != "activity")
