"""A made-up Moodle site: the tables and columns that deploy/moodle reads, and rows for them."""

import csv
import os
import subprocess
from collections import defaultdict
from datetime import UTC, datetime

from tests.programs import ROOT

EXPORT = ROOT / "deploy/moodle/export.sh"
# A column is a whole number unless it is marked as text ($) or a decimal (#). `?` makes it null by
# default, and `=` gives another default than 0. Every table also has an `id`.
TABLES = {
    "config": "name$ value$",
    "user": "firstname$ lastname$ email$ deleted suspended lastaccess timemodified",
    "user_lastaccess": "userid courseid",
    "course": "fullname$ startdate enddate groupmode defaultgroupingid showgrades=1 category=2",
    "course_categories": "name$ parent",
    "context": "contextlevel instanceid path$ depth",
    "enrol": "courseid status timemodified",
    "user_enrolments": "enrolid userid status timestart timeend timecreated timemodified",
    "role": "archetype$",
    "role_assignments": "contextid userid roleid",
    "role_capabilities": "contextid=1 roleid capability$ permission=1",
    "groups": "courseid name$",
    "groups_members": "groupid userid",
    "groupings_groups": "groupingid groupid",
    "modules": "name$",
    "course_sections": "availability$",
    "course_modules": "course module instance section visible=1 deletioninprogress availability$",
    "event": "courseid groupid modulename$ instance eventtype$ timestart",
    "assign": "name$ duedate grade nosubmissions teamsubmissiongroupingid markingworkflow "
    "blindmarking revealidentities",
    "assign_submission": "assignment userid groupid status$ timemodified",
    "assign_grades": "assignment userid grade# timemodified",
    "assign_user_flags": "assignment userid extensionduedate workflowstate$",
    "assign_overrides": "assignid userid? groupid? sortorder? duedate?",
    "quiz": "name$ timeclose grade#",
    "quiz_attempts": "quiz userid timefinish preview sumgrades#",
    "quiz_overrides": "quiz userid? groupid? timeclose?",
    "workshop": "name$ submissionend grade#",
    "workshop_submissions": "workshopid authorid example timecreated",
    "grade_settings": "courseid name$ value$",
    "grade_categories": "aggregateonlygraded=1",
    "grade_items": "courseid categoryid? itemname$ itemtype$ itemmodule$ iteminstance? itemnumber? "
    "outcomeid? calculation$ gradetype=1 grademin#=0 grademax# gradepass#=0 hidden timemodified",
    "grade_grades": "itemid userid finalgrade# rawgrademin#=0 rawgrademax# hidden excluded "
    "overridden timecreated? timemodified?",
    "logstore_standard_log": "eventname$ edulevel contextlevel contextinstanceid objectid? userid "
    "courseid relateduserid? realuserid? anonymous origin$ timecreated",
}
MANAGER, EDITING_TEACHER, TEACHER, STUDENT = 1, 3, 4, 5
SEE_MARKS, SEE_ALL_GROUPS = "moodle/grade:viewall", "moodle/site:accessallgroups"
CATEGORY = 2  # The context above every course.
KINDS = ("assign", "quiz", "workshop", "scorm", "turnitintooltwo")
_DUE = {"assign": "duedate", "quiz": "timeclose", "workshop": "submissionend"}


def at(day):
    return int(datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp())


class Site:
    """An activity's instance and its grade item have the id of its course module."""

    def __init__(self, now):
        self.now, self.rows = now, defaultdict(list)
        self.add("course", id=1, fullname="The front page")
        self.add("context", id=1, contextlevel=10, path="/1", depth=1)
        self.add("context", id=CATEGORY, contextlevel=40, path="/1/2", depth=2)
        self.add("course_categories", id=1, name="Faculty of Science")
        self.add("course_categories", id=2, name="Biology", parent=1)
        self.add("user", id=2, lastaccess=now)
        self.add("config", name="siteadmins", value="2")
        for id_, kind in enumerate(KINDS, start=1):
            self.add("modules", id=id_, name=kind)
        self.role(MANAGER, "manager", SEE_MARKS, SEE_ALL_GROUPS)
        self.role(EDITING_TEACHER, "editingteacher", SEE_MARKS, SEE_ALL_GROUPS)
        self.role(TEACHER, "teacher", SEE_MARKS)
        self.role(STUDENT, "student")

    def add(self, table, **row):
        self.rows[table].append(row := {"id": 5000 + len(self.rows[table])} | row)
        return row

    def find(self, table, **cells):
        return next((row for row in self.rows[table] if cells.items() <= row.items()), None)

    def role(self, id_, archetype, *capabilities):
        self.add("role", id=id_, archetype=archetype)
        for capability in capabilities:
            self.add("role_capabilities", roleid=id_, capability=capability)

    def course(self, id_, start, end, out_of=100, to_pass=0, **more):
        """Its context, and the grade item of its total, are 1000 + its id."""
        self.add("course", id=id_, startdate=start, enddate=end, **{"fullname": "Course"} | more)
        own = 1000 + id_
        self.add("context", id=own, contextlevel=50, instanceid=id_, path=f"/1/2/{own}", depth=3)
        self.add("enrol", id=id_, courseid=id_)
        total = {"itemtype": "course", "grademax": out_of, "gradepass": to_pass}
        self.add("grade_items", id=own, courseid=id_, **total)

    def enrol(self, course, user, role=STUDENT, **more):
        if not self.find("user", id=user):
            self.add("user", id=user, firstname="P", lastname=str(user), email=f"{user}@x.example")
        start = self.find("course", id=course)["startdate"]
        self.add("user_enrolments", enrolid=course, userid=user, **{"timecreated": start} | more)
        if role:
            self.add("role_assignments", contextid=1000 + course, userid=user, roleid=role)

    def group(self, course, *members, grouping=None, name="Team"):
        group = self.add("groups", courseid=course, name=name)["id"]
        for user in members:
            self.add("groups_members", groupid=group, userid=user)
        if grouping:
            self.add("groupings_groups", groupingid=grouping, groupid=group)
        return group

    def activity(self, course, id_, kind, name, due=0, out_of=100, **more):
        """A negative `out_of` is a scale of that many words."""
        self.add(
            "course_modules", id=id_, course=course, module=KINDS.index(kind) + 1, instance=id_
        )
        if kind in _DUE:
            self.add(kind, id=id_, name=name, grade=out_of, **{_DUE[kind]: due}, **more)
        elif due:
            when = {"eventtype": "close", "timestart": due}
            self.add("event", courseid=course, modulename=kind, instance=id_, **when)
        own = {"itemtype": "mod", "itemmodule": kind, "iteminstance": id_, "itemnumber": 0}
        return self.item(course, id_, name, out_of, **own)

    def item(self, course, id_, name, out_of, **more):
        scale = {"gradetype": 2, "grademin": 1} if out_of < 0 else {}
        cells = {"itemtype": "manual", "itemname": name, "grademax": abs(out_of)} | scale | more
        return self.add("grade_items", id=id_, courseid=course, **cells)

    def hand_in(self, assignment, user, time, status="submitted", **more):
        cells = {"userid": user, "status": status, "timemodified": time} | more
        self.add("assign_submission", assignment=assignment, **cells)

    def mark(self, item, user, grade, time=None, **more):
        cells = {"finalgrade": grade, "timemodified": time} | more
        self.add("grade_grades", itemid=item, userid=user, **cells)

    def sql(self):
        for table, columns in TABLES.items():
            defined = ", ".join(map(_define, columns.split()))
            yield f"CREATE TABLE mdl_{table} (id BIGINT, {defined});"
            by_columns = defaultdict(list)
            for row in self.rows[table]:
                by_columns[", ".join(row)].append(f"({', '.join(map(_literal, row.values()))})")
            for names, values in by_columns.items():
                yield f"INSERT INTO mdl_{table} ({names}) VALUES {', '.join(values)};"


def _define(column):
    name, _, default = column.partition("=")
    kind = {"$": "TEXT", "#": "NUMERIC(10, 5)"}.get(name[-1], "BIGINT")
    return (
        f"{name.rstrip('$#?')} {kind} DEFAULT {default or ('0' if name[-1].isalpha() else 'NULL')}"
    )


def _literal(value):
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else str(value)


class Server:
    """An empty database, by the command line of its client."""

    def __init__(self, *client):
        self.client = client

    def load(self, site):
        if self.client[0] == "psql":
            options = "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--single-transaction"
            opening = "SET client_encoding = 'UTF8';"
        else:
            options, opening = (), "SET NAMES utf8mb4, sql_mode = 'NO_BACKSLASH_ESCAPES';"
        script = "\n".join([opening, *site.sql()]).encode()
        subprocess.run([*self.client, *options], input=script, stdout=subprocess.PIPE, check=True)

    def export(self, folder, status=0, **variables):
        """In cron's locale. Gives what the script said."""
        environment = os.environ | {"LC_ALL": "C"} | variables
        command = EXPORT, folder, *self.client
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stderr


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return [{name: "" if cell == "NULL" else cell for name, cell in row.items()} for row in rows]
