"""The tables of the real site in ../shared, rebuilt from its files, for today's queries."""

from tests.moodle_sql.site import EDITING_TEACHER, STUDENT, TEACHER, Site, at, rows_of

NOW = at("2027-01-04T20:00")
SUSPENDED = at("2026-11-25T12:00")
QUIZ, CLASS_TEST = 8, 50
ROLES = {3: EDITING_TEACHER, 4: TEACHER}


def rebuilt_site(folder):
    """What no file holds is as the site's README gives it."""
    site, sql = Site(NOW), folder / "sql"
    for row in rows_of(sql / "courses.csv"):
        own = {"out_of": 372, "groupmode": 1} if row["course"] == "2" else {"out_of": 200}
        dates = int(row["start_date"]), int(row["end_date"])
        site.course(int(row["course"]), *dates, fullname=row["title"], **own)
    site.find("grade_items", id=1003)["gradepass"] = 80
    for row in rows_of(sql / "roster.csv"):
        user, joined = int(row["student"]), int(row["enrolled"])
        left = {"status": 1, "timemodified": SUSPENDED} if row["status"] == "withdrawn" else {}
        site.enrol(int(row["course"]), user, ROLES.get(user, STUDENT), timecreated=joined, **left)
        names = {"firstname": row["first_name"], "lastname": row["last_name"]}
        site.find("user", id=user).update(names, email=row["email"])
    _add_work(site, sql)
    _add_marks(site, folder)

    group_a = site.group(2, 4, *range(5, 35, 2), name="Group A")
    override = {"assignid": 5, "sortorder": 1}
    site.add("assign_overrides", groupid=group_a, duedate=at("2027-02-24T17:00"), **override)
    site.add("assign_overrides", userid=17, duedate=at("2027-02-12T17:00"), **override)
    for work, user, day in (1, 7, "2026-11-20"), (2, 18, "2027-01-20"):
        due = at(f"{day}T17:00")
        site.add("assign_user_flags", assignment=work, userid=user, extensionduedate=due)
    site.find("assign", id=3)["markingworkflow"] = 1
    site.add("assign_grades", assignment=3, userid=21, grade=5, timemodified=at("2026-12-21"))
    return site


def _add_work(site, sql):
    for row in rows_of(sql / "assessments.csv"):
        id_, out_of = int(row["assessment"]), int(float(row["out_of"] or -2))
        kind = "quiz" if id_ == QUIZ else "assign"
        site.activity(int(row["course"]), id_, kind, row["title"], int(row["due"]), out_of)
    site.item(2, CLASS_TEST, "In-class test", 20)
    for row in rows_of(sql / "marks.csv"):
        work, user, time = (int(row[name]) for name in ("assessment", "student", "submitted"))
        if time and work == QUIZ:
            site.add("quiz_attempts", quiz=QUIZ, userid=user, timefinish=time, sumgrades=1)
        elif time:
            site.hand_in(work, user, time)


def _add_marks(site, folder):
    marked = {
        (int(row["assessment"]), int(row["student"])): int(row["marked"])
        for row in rows_of(folder / "sql/marks.csv")
        if row["marked"]
    }
    for row in rows_of(folder / "truth-grades.csv"):
        course, user, grade = int(row["course"]), int(row["userid"]), row["finalgrade"]
        is_total = row["item"] == "Course total"
        item = 1000 + course if is_total else site.find("grade_items", itemname=row["item"])["id"]
        time = marked.get((item, user), at("2026-12-02T12:00"))
        most = float(row["own_max"] or 0)
        site.mark(item, user, float(grade) if grade else None, time, rawgrademax=most)
