"""Finds a table's fields by their headings. docs/reference/tables.md lists them."""

import re
from collections.abc import Mapping

from earlybell.errors import EarlybellError
from earlybell.producers.parsing.sheets import Sheet, plain

# For each field, its headings without case or punctuation, the surest first.
HEADINGS = {
    field: headings.split()
    for field, headings in {
        "student": "studentid idstudent studentnumber studentno learnerid student learner userid "
        "user id idnumber sisid sisuserid matrikelnummer username login orgdefinedid sid",
        "course": "courseid course coursecode classid modulecode module class kurs curso cours",
        "name": "name fullname studentname displayname student",
        "first_name": "firstname givenname forename vorname prenom nombre nome nom voornaam",
        "last_name": "lastname surname familyname nachname nomdefamille apellidos apellido cognome "
        "sobrenome apelido cognoms achternaam nom",
        "email": "email emailaddress studentemail mail emailadresse adressedecourriel courriel "
        "direcciondecorreo indirizzoemail enderecodeemail adrecaelectronica emailadres",
        "role": "role roles",
        "status": "status enrolmentstatus enrollmentstatus",
        "enrolled": "enrolled enrolledon enrolledat enrolmentdate enrollmentdate joined "
        "enrolleddate dateenrolled enrolmentstart enrollmentstart enrolmentstarts timestart "
        "joinedon joindate datejoined registrationdate",
        "withdrawn": "withdrawn withdrawnon withdrawnat withdrawaldate withdrew left "
        "withdrawndate datewithdrawn lefton dateleft leavingdate dropdate unenrolled unenrolledon "
        "suspendedon suspendedat suspensiondate datesuspended suspended",
        "tutor": "tutoremail coursetutoremail teacheremail tutor tutors coursetutor coursetutors "
        "teacher instructor",
        "personal_tutor": "personaltutoremail advisoremail adviseremail personaltutor "
        "personaltutors advisor adviser",
        "leave_start": "leavestart leavefrom",
        "leave_end": "leaveend leaveuntil leaveto",
        "title": "title coursetitle coursename assessmenttitle assessmentname",
        "start": "start startdate starts begin begindate from firstday",
        "end": "end enddate ends to until lastday",
        "break": "break breakname holiday",
        "assessment": "assessmentid assessment assignmentid assignment",
        "due": "due duedate dueat deadline newdue newduedate extension extendedto",
        "weight": "weight weighting",
        "out_of": "outof max maximum maxscore maxmark maxpoints pointspossible",
        "optional": "optional",
        "offline": "offline",
        "exempt": "exempt excused",
        "submitted": "submitted submittedat submittedon datesubmitted",
        "score": "score mark finalscore finalmark finalgrade grade points total coursetotal "
        "overall overallmark overallgrade totalscore totalmark",
        "withheld": "withheld hidden unreleased",
        "running_total": "runningtotal currenttotal currentscore currentgrade",
        "group": "group groupname groupid groups groupnames tutorgroup tutorialgroup seminargroup "
        "section sectionname sectionid sections gruppe groupe grupo",
        "only_groups": "onlygroups limitsectionprivileges",
        "course_department": "coursedepartment coursecategory",
        "department": "department departmentname dept fachbereich departement departamento",
        "faculty": "faculty facultyname school schoolname college",
        "programme": "programme program programmename programname programmeofstudy "
        "programofstudy degreeprogramme degreeprogram programmecode programcode major studiengang",
        "year": "yearofstudy studyyear yeargroup yearlevel gradelevel year",
        "passed": "passed outcome result finalresult pass",
        "time": "time timestamp datetime date marked markedat",
        "channel": "channel activitytype activity action type event",
        "count": "count clicks sumclick views",
        "resource": "resource resourceid page",
        # A register's columns are found by their cells, unless the user names them.
        "attendance": "",
        "session": "",
    }.items()
}
# Student numbers that count only where there is no other id and no e-mail address.
_SPARE_IDS = (
    *("matrikelnr", "studentnummer", "matricola", "matricula", "nia"),
    *("numeroetudiant", "netudiant", "noetudiant"),
)
_PLATFORM = "(?:other|moodle|canvas|edx|openedx|lms|vle|sis|platform|external|anonymous)"
OTHER_IDS = re.compile(
    rf"(?:{_PLATFORM}(?:user|student)?(?:ids?|login|loginid|username)|alias(?:es)?|ids|username"
    r"|login|loginid|userid|idnumber|studentnumber|otheremails?)\d*"
)
OTHER_COURSE_IDS = re.compile(
    rf"(?:{_PLATFORM}courses?(?:ids?)?|course(?:{_PLATFORM}ids?|alias(?:es)?|ids))\d*"
)
ATTRIBUTES = {
    plain(name): name
    for name in (
        *("previous_attempts", "credits", "prior_education", "gender", "age", "disability"),
        *("deprivation", "region", "ethnicity"),
    )
} | {"sex": "gender", "ageband": "age"}
KNOWN = frozenset(name for names in HEADINGS.values() for name in names) | set(ATTRIBUTES)
OF_A_ROSTER = frozenset({"role", "tutor", "personal_tutor", "enrolled", "withdrawn"})
# The heading of a column in a register.
SESSION = re.compile(r"\d+[./-]\d+|^(?:week|wk|w|session|lecture)\W*\d+$", re.IGNORECASE)


def is_id_or_attribute(name: str) -> bool:
    """Whether a roster reads this column, though it is no field."""
    is_id = OTHER_IDS.fullmatch(name) or OTHER_COURSE_IDS.fullmatch(name)
    return bool(is_id) or name in ATTRIBUTES or name.startswith("attribute")


def named_fields(sheet: Sheet, given: Mapping[str, str]) -> dict[str, int]:
    """Where the columns that the user named stand, of those that this sheet has."""
    return {
        field: sheet.header.index(own) if own in sheet.header else sheet.names.index(plain(own))
        for field, own in given.items()
        if own in sheet.header or (plain(own) and plain(own) in sheet.names)
    }


def find_fields(sheet: Sheet, given: Mapping[str, str]) -> dict[str, int]:
    """Where each field stands. `given` is the user's own naming, which comes first."""
    names = sheet.names
    found = named_fields(sheet, given)
    if "student" not in found and _holds_names(sheet) and {"id", "userid"} & set(names):
        found.setdefault("name", names.index("student"))
    for field, headings in HEADINGS.items():
        if field == "first_name" and "prenom" not in names and "cognoms" not in names:
            headings = [heading for heading in headings if heading != "nom"]
        places = (names.index(heading) for heading in headings if heading in names)
        free = [at for at in places if at not in found.values()]
        if free and field not in found:
            found[field] = free[0]
    spare = [names.index(name) for name in _SPARE_IDS if name in names]
    if spare and not found.keys() & {"student", "email"}:
        found["student"] = spare[0]
    return found


def filled_cells(sheet: Sheet, at: int) -> list[str]:
    """Those of a column's first rows that are not empty."""
    cells = (cell.strip() for row in sheet.sample for cell in row[at : at + 1])
    return [cell for cell in cells if cell not in ("", "-")]


def refuse_twins(sheet: Sheet, fields: Mapping[str, int]) -> None:
    for field in fields.keys() & {"student", "course", "time", "score"}:
        if sheet.names.count(sheet.names[at := fields[field]]) > 1 and sheet.names[at]:
            raise EarlybellError(f'{sheet.name} has two columns "{sheet.header[at]}".')


def _holds_names(sheet: Sheet) -> bool:
    """A column "Student" may hold ids, or names with the ids beside them."""
    if "student" not in sheet.names:
        return False
    at = sheet.names.index("student")
    cells = [cell for row in sheet.sample for cell in row[at : at + 1] if cell.strip()]
    return 2 * sum(" " in cell.strip() for cell in cells) > len(cells)
