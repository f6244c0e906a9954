"""The words in which a student is shown each part of their export."""

from collections.abc import Mapping
from typing import NamedTuple

_YOU, _CASES, _SYSTEM = "About you", "Alerts, and what staff did", "Records of the system"


class Part(NamedTuple):
    chapter: str
    title: str
    about: str
    headings: Mapping[str, str] = {}  # Where HEADINGS does not fit.


# By the export's key, in the page's order.
PARTS = {
    "people": Part(
        _YOU, "Your name and e-mail address", "As a roster or a learning platform gave them."
    ),
    "ids": Part(_YOU, "Your ids", "Different systems may know you by different ids."),
    "placements": Part(
        *(_YOU, "Departments, programmes, years and groups"),
        "They decide which staff may see you. With no course, it holds for all your courses.",
        {"name": "Name"},
    ),
    "personal_tutors": Part(_YOU, "Personal tutors", "They may see you in all your courses."),
    "student_tutors": Part(_YOU, "Tutors in one course", "They may see you in that course."),
    "standings": Part(
        *(_YOU, "How you stand in each course"),
        "Risk is a computer's estimate, from 0 to 1, of not passing. It is not a mark, and it "
        "can be wrong. Tutors use it to choose whom to offer help first.",
        {"reasons": "What tutors are told", "missed": "Pieces of work missed"},
    ),
    "cases": Part(
        *(_CASES, "Cases"),
        "A case is opened when an alert is raised, a tutor has a concern, or you ask for help.",
        {"time": "Opened", "day": "For the day", "kind": "Main reason"},
    ),
    "handling": Part(_CASES, "How each case was handled", "Who had it, and when."),
    "steps": Part(
        *(_CASES, "Notes, contacts and other steps"),
        "What staff, or you, wrote or did.",
        {"tutor": "By", "detail": "To whom, until when, or which team"},
    ),
    "referrals": Part(
        *(_CASES, "Referrals"),
        "Cases that were passed to a support team.",
        {"tutor": "Referred by", "time": "Referred"},
    ),
    "opened_by_tutors": Part(_CASES, "Cases opened or reopened by a person", ""),
    "notices": Part(_CASES, "Who was told", "Messages that were sent about a case."),
    "viewings": Part(
        *(_CASES, "Who has looked at your record"),
        "Each time that a page or a file showed you.",
        {"tutor": "Who"},
    ),
    "outbox": Part(_SYSTEM, "Messages waiting to be sent", ""),
    "attempts": Part(_SYSTEM, "Tries at sending them", "", {"due": "Next try"}),
    "referral_news": Part(
        _SYSTEM, "E-mail about referrals, waiting to be sent", "", {"tutor": "To"}
    ),
    "withheld": Part(
        *(_SYSTEM, "Alerts that will not be sent again"),
        "They had been sent before the system was restored from a backup.",
    ),
    "grant_origins": Part(
        _SYSTEM, "Why your tutors have access", "A roster named each of these as your tutor."
    ),
    "lti_members": Part(
        _SYSTEM, "Class lists from the learning platform", "Courses that it listed you in."
    ),
    "remembered": Part(
        *(_SYSTEM, "What files last said about you"),
        "It is kept so that the same file, read again, changes nothing.",
        {"time": "Since"},
    ),
    "held_events": Part(
        *(_SYSTEM, "Events that are waiting"),
        "Their course is being repaired, so they have not been counted yet.",
        {"time": "Received"},
    ),
    "rejected_input": Part(
        *(_SYSTEM, "Lines that could not be read"),
        "They seem to mention you, and are shown as they came. They were not used.",
    ),
}
COURSE_PARTS = {
    "facts": Part("", "Enrolment, work, marks and attendance", "A later line corrects an earlier."),
    "activity": Part("", "Activity online", "Only a count is kept for each day, not what you did."),
    "opened": Part(
        *("", "Resources that you opened"),
        "A number stands for each page or file. Its name is not kept.",
    ),
    "scores": Part("", "Your risk on each day", "The estimates at the end of the day."),
}
HEADINGS = {
    "action": "What",
    "activity": "Clicks",
    "alert": "Case",
    "as_of": "As of",
    "assessment": "Work",
    "assignee": "Assigned to",
    "attendance": "Attendance",
    "band": "Band",
    "came_back": "Awaits a new contact",
    "certain": "Stated outright",
    "channel": "Kind of activity",
    "closed": "Closed",
    "closed_because": "Why it closed",
    "contacted": "First contact",
    "count": "Clicks",
    "course": "Course",
    "day": "Day",
    "destination": "Sent by way of",
    "details": "Details",
    "disengaging": "Risk of going quiet soon",
    "due": "Due",
    "email": "E-mail address",
    "end": "Until",
    "enrolled": "Enrolled",
    "event": "Event",
    "exempt": "Excused",
    "fact": "What",
    "failures": "Failed tries",
    "feed": "Kind of source",
    "held": "Class held",
    "id": "Reference",
    "is_listed": "Still listed",
    "kind": "Kind",
    "lapsed": "No longer a concern",
    "last_active": "Last active",
    "model": "Version of the model",
    "name": "Name",
    "next_deadline": "Chance of missing the next deadline",
    "next_due": "Next deadline",
    "note": "Note",
    "partition": "Queue number",
    "passed": "Passed",
    "place": "Where",
    "points": "Points",
    "reason": "Why",
    "reasons": "Reasons",
    "recipient": "To",
    "referral": "Referral's reference",
    "resource_hash": "Resource",
    "risk": "Risk",
    "role": "Role",
    "roster": "From the roster of",
    "rostered": "On a roster",
    "score": "Mark",
    "session": "Session",
    "shown": "First shown to tutors",
    "snoozed_until": "Put aside until",
    "source": "From",
    "status": "You were",
    "student": "Your id",
    "taken": "Taken up",
    "taken_by": "Taken up by",
    "team": "Team",
    "text": "The line",
    "time": "When",
    "tutor": "Tutor",
    "unconfirmed": "Not confirmed",
    "undated": "From a list with no dates",
    "watch": "On the watch list",
    "what": "What",
    "withdrawn": "Taken back",
    "withheld": "Hidden or taken back",
    "worsened": "Last got worse",
    "worsened_because": "How it got worse",
}
FACTS = {
    "enrolled": "Enrolled",
    "withdrew": "Left the course",
    "on_leave": "On leave",
    "outcome": "Final result",
    "submitted": "Handed in work",
    "marked": "Mark",
    "own_due": "Your own deadline",
    "trait": "Detail that the model uses",
    "attribute": "Detail used only to check fairness",
    "staff": "Listed as staff",
    "points": "Mark, in points",
    "unconfirmed_score": "Mark that may not have been released",
    "unconfirmed_points": "Mark that may not have been released",
    "total": "Course total",
    "date_only": "Your own deadline, given as a date",
    "attendance": "Attendance",
}
ACTIONS = {
    "note": "Wrote a note",
    "contacted": "Contacted you",
    "assign": "Assigned the case",
    "snooze": "Put the case aside for a while",
    "wake": "Took the case up again",
    "resolved": "Closed the case as resolved",
    "wrongly flagged": "Closed the case as a mistake",
    "not applicable": "Closed the case as not applicable",
    "reopen": "Reopened the case",
    "open": "Opened a case",
    "ask for help": "You asked for help",
    "refer": "Referred the case to a team",
    "take up": "Took up the referral",
    "reply": "Replied to your tutors",
    "team note": "Wrote a note for their team",
    "close referral": "Closed the referral",
    "withdraw referral": "Took the referral back",
}
