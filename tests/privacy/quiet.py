"""One student of whom a store holds all that it can."""

import json
import time
from datetime import UTC, datetime

from earlybell.events import Rejection
from earlybell.intake.files import ingest_paths
from earlybell.producers.chunks import ReadOptions
from earlybell.store.cases.casework import Action, Step, act_on_cases, act_outside_cases, find_cases
from earlybell.store.cases.deliveries import Queue
from earlybell.store.cases.referrals import refer
from earlybell.store.engine.database import put
from earlybell.store.intake.rejections import keep_aside
from earlybell.store.people.accounts import grant
from earlybell.store.people.scope import OPERATOR
from earlybell.store.people.teams import add_member, add_team
from earlybell.store.people.viewings import record_viewing
from earlybell.store.schema.lti import lti_members
from earlybell.store.state.records import Checkpoint, HeldEvent
from earlybell.store.state.set_aside import save_held
from tests.web.term import COURSE, QUIET, term

OTHER_ID, NAME, EMAIL = "moodle-55123", "Quentin Quietly", "quentin.q@example.org"
MARKS = QUIET, OTHER_ID, NAME, EMAIL, "about their health"
ROSTER = (
    "course,student,name,email,tutor,personal_tutor,programme\n"
    f"{COURSE},{QUIET},{NAME},{EMAIL},lab,dean,LLB\n"
)


def ingest(workspace, name, text):
    (path := workspace.settings.data.parent / name).write_text(text)
    ingest_paths(workspace, [path], ReadOptions(workspace.days, time.time()))
    workspace.process_journal()


def history():
    now = datetime.now(UTC).isoformat()
    extra = [
        {
            "id": "a",
            "type": "alias",
            "time": "2020-01-01T00:00:00Z",
            "name": QUIET,
            "ids": [OTHER_ID],
        },
        {"id": "b", "type": "activity", "time": now, "course": "OTHER", "student": OTHER_ID},
        {"id": "c", "type": "mark", "time": now, "course": COURSE, "student": QUIET, "score": 7},
        {"id": "d", "type": "mark", "time": now, "course": COURSE, "student": "s01", "score": 7},
    ]
    return "".join(json.dumps(event) + "\n" for event in [*term(), *extra])


def fill(workspace, destination="email"):
    """Every table that can hold a student holds the quiet one."""
    ingest(workspace, "events.jsonl", history())
    ingest(workspace, "roster.csv", ROSTER)
    now, queue = time.time(), Queue(destination, "test")
    with workspace.database.writing() as connection:
        (case,) = find_cases(connection, OPERATOR)
        step = Step(Action.CONTACTED, "We spoke about their health.")
        act_on_cases(connection, OPERATOR, [case.id], step, now, 0)
        for action in Action.RESOLVED, Action.REOPEN:
            act_on_cases(connection, OPERATOR, [case.id], Step(action), now, 0)
        add_member(connection, add_team(connection, "Wellbeing"), "carer")
        refer(connection, OPERATOR, case.id, "Wellbeing", "About their health.", now)
        mention = Step(Action.NOTE, f"Lives with {QUIET}.")
        act_outside_cases(connection, OPERATOR, "s01", [COURSE], mention, now)
        grant(connection, "mentor", [], [QUIET])
        put(connection, lti_members, [(COURSE, QUIET, True)])
        record_viewing(connection, now, "mentor", "student page", None, [QUIET, "s01"])
        queue.schedule_new(connection, now)
        queue.note_sent(connection, "mentor@example.org", [case.id], now)
        row = Rejection("file", "marks.csv, line 3", "no mark", f"{NAME},abc".encode())
        keep_aside(connection, [row], now)
        save_held(connection, Checkpoint(held=[HeldEvent("ASIDE", QUIET, "lms", now, "{}")]))
    return workspace
