"""The fields of Moodle's replies that are used. In a date, 0 means none."""

from msgspec import Struct


class Failure(Struct):
    errorcode: str = ""
    message: str = ""


class Warning(Struct):
    warningcode: str = ""


class Function(Struct):
    name: str


class SiteInfo(Struct):
    sitename: str
    functions: list[Function]
    release: str = ""


class Category(Struct):
    id: int
    name: str
    path: str  # As in /2/7.


class Course(Struct):
    id: int
    fullname: str
    categoryid: int = 0
    startdate: int = 0
    enddate: int = 0
    visible: int = 1
    showgrades: int = 1
    groupmode: int = 1  # Separate groups, which gives the least access.
    defaultgroupingid: int = 0
    cacherev: int = 0  # Moves whenever an activity is edited.


class Courses(Struct):
    courses: list[Course]


class Identified(Struct):
    id: int


class Group(Struct):
    id: int
    name: str


class Grouping(Struct):
    groups: list[Identified] = []


class Role(Struct):
    shortname: str


class User(Struct):
    id: int
    fullname: str = ""
    email: str = ""
    suspended: bool = False  # Their account, not their enrolment.
    lastcourseaccess: int = 0
    groups: list[Group] = []
    roles: list[Role] = []


class Holders(Struct):
    capability: str
    users: list[Identified]


class Response(Struct):
    data: str | None = None  # JSON, unless the call failed.


class Wrapped(Struct):
    responses: list[Response]


class Html(Struct):
    html: str


class Assignment(Struct):
    id: int
    cmid: int
    name: str
    duedate: int
    grade: float  # Below 0, a scale.
    nosubmissions: int = 0
    teamsubmissiongroupingid: int = 0


class CourseAssignments(Struct):
    id: int
    assignments: list[Assignment]


class Assignments(Struct):
    courses: list[CourseAssignments]


class Submission(Struct):
    userid: int  # 0 for a group's.
    timemodified: int
    groupid: int = 0


class Grade(Struct):
    userid: int
    timemodified: int
    grade: str | None = None  # -1 until there is one.


class Flags(Struct):
    userid: int
    extensionduedate: int = 0
    workflowstate: str | None = None  # So that a release of marks shows as a change.


class AssignmentRecords(Struct):
    """Each function fills in one of the lists."""

    assignmentid: int
    submissions: list[Submission] = []
    grades: list[Grade] = []
    userflags: list[Flags] = []


class ByAssignment(Struct):
    assignments: list[AssignmentRecords]
    warnings: list[Warning] = []


class Participant(Struct):
    duedate: int


class Quiz(Struct):
    id: int
    coursemodule: int
    course: int
    name: str
    timeclose: int = 0
    grade: float = 0


class Quizzes(Struct):
    quizzes: list[Quiz]


class Attempt(Struct):
    timefinish: int


class Attempts(Struct):
    attempts: list[Attempt]


class ModuleDate(Struct):
    timestamp: int
    dataid: str = ""


class Module(Struct):
    id: int
    visible: int = 1
    availability: str | None = None
    dates: list[ModuleDate] = []


class Section(Struct):
    modules: list[Module]
    availabilityinfo: str | None = None


class Event(Struct):
    id: int
    eventtype: str
    timestart: int
    modulename: str | None = None
    instance: int | None = None
    groupid: int | None = None


class Events(Struct):
    events: list[Event]


class GradeItem(Struct):
    id: int
    itemtype: str
    itemname: str | None = None
    itemnumber: int | None = None
    cmid: int | None = None
    outcomeid: int | None = None
    status: str = ""
    graderaw: float | None = None
    grademin: float = 0
    grademax: float | None = None
    gradedatesubmitted: int | None = None
    gradedategraded: int | None = None
    gradeishidden: bool = False
    gradeneedsupdate: bool = False
    gradeformatted: str = ""
    rangeformatted: str | None = None


class UserGrades(Struct):
    userid: int
    gradeitems: list[GradeItem]


class Gradebook(Struct):
    usergrades: list[UserGrades]
