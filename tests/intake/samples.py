"""Input in each platform's shape, and a short way to write down what was read from it."""

import csv
import io
import json
import time
from collections import Counter
from types import SimpleNamespace

from earlybell.days import Days
from earlybell.producers.chunks import ReadOptions
from earlybell.producers.files import read_paths

SITE = "https://moodle.example.edu"
LOG_HEADER = (
    "Time,User full name,Affected user,Event context,Component,Event name,Description,Origin,"
    "IP address"
)


def options(**given):
    return ReadOptions(Days("UTC"), time.time(), **given)


def brief(event):
    """Type, student, course, and then channel, assessment and score, where it has them."""
    fields = ("student", "course", "channel", "assessment", "score")
    values = (getattr(event, name, None) for name in fields)
    words = (f"{each:.2f}" if isinstance(each, float) else each for each in values)
    return " ".join([event.__struct_config__.tag, *filter(None, words)])


def read(*paths, **given):
    chunks = list(read_paths(paths, options(**given)))
    events = [event for chunk in chunks for event in chunk.events]
    return SimpleNamespace(
        events=events,
        briefs=[brief(event) for event in events if event.course],
        skipped=sum((chunk.skipped for chunk in chunks), Counter()),
        rejections=[each for chunk in chunks for each in chunk.rejections],
        notes=" ".join(note for chunk in chunks for note in chunk.notes),
        of=lambda tag: [event for event in events if event.__struct_config__.tag == tag],
    )


def save(folder, name, *lines):
    """Lines of text, objects as JSON, and tuples as CSV rows."""
    text = io.StringIO()
    for line in lines:
        if isinstance(line, tuple):
            csv.writer(text, lineterminator="\n").writerow(line)
        else:
            print(line if isinstance(line, str) else json.dumps(line), file=text)
    (path := folder / name).write_text(text.getvalue(), "utf-8")
    return path


def statement(user="5", event="mod_page\\event\\course_module_viewed", course=7, module=30, **more):
    """As Moodle's plugin sends it."""
    course_type = {"type": "https://w3id.org/xapi/cmi5/activitytype/course"}
    parent = {"id": f"{SITE}/course/view.php?id={course}", "definition": course_type}
    info = {"http://lrs.learninglocker.net/define/extensions/info": {"event_name": f"\\{event}"}}
    return {
        "actor": {"account": {"homePage": SITE, "name": user}},
        "verb": {"id": "http://id.tincanapi.com/verb/viewed"},
        "object": {
            "id": f"{SITE}/{event.partition(chr(92))[0].replace('_', '/')}/view.php?id={module}"
        },
        "timestamp": "2025-09-15T10:00:00Z",
        "context": {"contextActivities": {"parent": [parent]}, "extensions": info},
    } | more


def live_event(name, body, **metadata):
    """As Canvas sends it, from a student in course 12."""
    usual = {
        "event_name": name,
        "event_time": "2025-09-15T10:00:00.000Z",
        "user_id": "31000000000000005",
        "context_type": "Course",
        "context_id": "31000000000000012",
        "context_role": "StudentEnrollment",
    }
    return {"metadata": usual | metadata, "body": body}


def log_row(user, name, did="viewed the course with id '7'", when="15/09/25, 10:00", **more):
    """A row of Moodle's log report."""
    cells = {"affected": "-", "context": "Course: Biology", "origin": "web"} | more
    description = f"The user with id '{user}' {did}."
    return (
        when,
        name,
        cells["affected"],
        cells["context"],
        "System",
        "An event",
        description,
        cells["origin"],
        "192.0.2.1",
    )
