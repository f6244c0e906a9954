"""The columns of a summary: the raw sums about a student from which features are made."""

from enum import IntEnum, auto


class Column(IntEnum):
    """Spans of days are in counted days on which the student was expected."""

    CLICKS_7 = 0
    CLICKS_28 = auto()
    CLICKS_ALL = auto()
    ACTIVE_7 = auto()
    ACTIVE_28 = auto()
    ACTIVE_ALL = auto()
    DAYS_7 = auto()
    DAYS_28 = auto()
    DAYS_ALL = auto()
    ACTIVE_LAST = auto()
    DAYS_IN_TERM = auto()
    WEEKS_MISSED = auto()
    STUDY_28 = auto()
    FORUM_28 = auto()
    QUIZ_28 = auto()
    REGULARITY = auto()  # About 1 for as many visits each week; about 0 for all in one of many.
    USUAL_GAP = auto()  # The days since their last visit, on their average day.
    RESOURCES = auto()  # How many they have opened.
    COVERAGE = auto()  # The share that they have opened of those that most of the class has.
    COVERAGE_LATELY = auto()  # Of all resources, each weighed by how many opened it, and when.
    LAG = auto()  # Behind the class, in opening them.
    RESOURCE_TRUST = auto()  # How far those four can be gone by, from 0 to 1.
    FIRST_CLICK = auto()  # A day, as is the next.
    LAST_CLICK = auto()
    DAYS_SINCE_CLICK = auto()

    DAYS_SINCE_SUBMISSION = auto()
    OWED = auto()
    MISSED = auto()
    MISSED_WEIGHT = auto()
    MISSED_RARITY = auto()
    MISSED_LATELY = auto()
    CLASS_MISSED = auto()
    LATE = auto()
    EARLINESS = auto()
    EARLINESS_LATELY = auto()
    AHEAD = auto()
    SUBMITTED = auto()
    WORK_DONE = auto()  # Handed in or marked: a sign of life, though the feed shows none.
    EXCUSED = auto()
    SPARED = auto()  # Due from the class, but not yet or never from them.
    MARKS = auto()
    MARK = auto()
    MARK_STANDING = auto()
    MARK_STANDING_LATELY = auto()
    WORST_STANDING = auto()
    LOW_MARKS = auto()

    NEXT_DUE = auto()  # The day of their next deadline, or 0.
    NEXT_DUE_IN = auto()  # Days from the close.
    NEXT_CLASS_IN = auto()  # The share of the class that has met its next deadline already.
    NEXT_ITEM = auto()  # The label of the work that they still owe for it.

    PREVIOUS_ATTEMPTS = auto()
    CREDITS = auto()  # Against the class, as is the next.
    PRIOR_EDUCATION = auto()

    JOINED = auto()  # The day from which they were expected.
    HAS_FEED = auto()
    PROGRESS = auto()
    CLASS_WITHDRAWN = auto()
    MAY_BE_UNMATCHED = auto()  # Never seen, while enough ids that no roster names are.
    CLASS_ACTIVE_7 = auto()  # The share of the class that was active in the last 7 days.
    CLASS_RATE_28 = auto()  # The share of the last 28 days on which its median student was.

    CHANCES_MISSED = auto()  # In their present silence.
    SURPRISE = auto()  # Minus the log of the probability of that silence, by their daily habit,
    SURPRISE_BY_WEEKS = auto()  # and by how often they and their class skip a week.
    DAYS_A_WEEK = auto()  # That count, in their class.
    CLASS_AWAY = auto()  # For so many last days, which may be the start of a break.
    FINISHED = auto()  # Has done all the work, and nothing more is expected.
    DAYS_UNVISITED = auto()  # Where only last visits are known: 0 unless theirs is long ago.
    CATCHING_UP = auto()  # Is behind only in work that has no deadline.

    ABSENCE = auto()  # The logits by which attendance is presumed to move the risk.
    CLASSES_ATTENDED = auto()
    CLASSES_MISSED = auto()  # Without excuse.
    ABSENCE_SURPRISE = auto()  # Minus the log of the probability of their run, or their rate.
    ABSENT_LATELY = auto()  # On one of their last three days of class, which are not long ago.
    UNDER_THRESHOLD = auto()  # The institution's least attendance if they are under it, or 0.
    LAST_CLASS = auto()  # The day on which they last came, or 0.
    COMES_TO_CLASS = auto()
    STUDIES_OFFLINE = auto()  # Has gone on coming to class since their last click.


UPCOMING_COLUMNS = slice(Column.NEXT_DUE, Column.NEXT_ITEM + 1)
TRAIT_COLUMNS = slice(Column.PREVIOUS_ATTEMPTS, Column.PRIOR_EDUCATION + 1)
ATTENDANCE_COLUMNS = slice(Column.ABSENCE, Column.STUDIES_OFFLINE + 1)
