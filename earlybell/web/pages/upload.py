"""A tutor uploads her own files, checks what was understood, and adds them to a course."""

import re
from itertools import islice
from operator import attrgetter
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection, func, select
from starlette.datastructures import UploadFile

from earlybell.errors import FieldError
from earlybell.intake.terms import span_of
from earlybell.intake.uploads import questions
from earlybell.intake.uploads.reading import UPLOADED_WITH
from earlybell.privacy.retention import clear_courses
from earlybell.store.intake import uploads as store
from earlybell.store.intake.remembered import recall
from earlybell.store.intake.uploads import KEPT_SECONDS, Answers, Findings, State, Upload
from earlybell.store.people.other_ids import ids_of
from earlybell.store.people.scope import Viewer
from earlybell.store.schema.core import courses
from earlybell.store.schema.people import course_titles
from earlybell.uploaded import is_uploaded, new_course_id
from earlybell.web.context import Site, TheSite, UnreadableCourse
from earlybell.web.forms import Submission, Submitted
from earlybell.web.guard import Tutor
from earlybell.web.rendering import link, page
from earlybell.web.table import Column, Table
from earlybell.words import called
from earlybell.workspace import Workspace

router = APIRouter(prefix="/upload")
receiving = APIRouter(prefix="/upload")  # Its one route may have a large body.
MOST_FILES, MOST_UNFINISHED = 20, 5
LONGEST_ANSWER, _LONGEST_NAME = 400, 200
_MOST_MAXIMA = 100  # A form may have only so many fields.
_DELETED = "/upload?done=deleted"
_NO_NEW_LOOK: Answers = {"title": [], "start": [], "end": []}  # They do not change what is read.
_WORK: list[Column[store.Work]] = [
    Column("assessment", "Assessment", attrgetter("title")),
    Column("due", "Due", attrgetter("due"), "day"),
    Column("submissions", "Handed in", attrgetter("submissions"), "number"),
    Column("marks", "Marks", attrgetter("marks"), "number"),
    Column("mean", "Mean", attrgetter("mean"), "share"),
]
_STUDENTS: list[Column[store.Student]] = [
    Column("student", "Student", lambda own: called(own.id, own.name)),
    Column("clicks", "Clicks", attrgetter("clicks"), "number"),
    Column("marks", "Marks", attrgetter("marks"), "number"),
    Column("classes", "Classes in the register", attrgetter("classes"), "number"),
    Column("has_left", "Has left", attrgetter("has_left")),
]


async def take_files(request: Request) -> None:
    """Comes before the check of the form, which would refuse any file."""
    sent = (await request.form(max_files=MOST_FILES)).getlist("files")
    request.state.files = [each for each in sent if isinstance(each, UploadFile) and each.filename]


@router.get("")
def upload_form(request: Request, site: TheSite, viewer: Tutor, course: str = "") -> Response:
    return _start(request, site, viewer, Submission(site, {"course": [course]}))


@receiving.post("")
def receive(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    sent = request.state.files
    with form.checked("files"):
        if not sent:
            raise FieldError("files", "Choose at least one file.")
        with site.database.writing() as connection:
            if earlier := form.earlier(connection):
                return RedirectResponse(earlier.led_to, 303)
            upload = _begin(connection, site, viewer, form.get("course"), sent)
            form.spend(connection, viewer.tutor, _address(upload))
        store.keep_files(site.database, upload.id, [each.file for each in sent])
        with site.database.writing() as connection:
            store.change_upload(connection, upload.id, State.RECEIVING, state=State.READING)
        return RedirectResponse(_address(upload), 303)
    return _start(request, site, viewer, form)


@router.get("/check")
def show_upload(request: Request, site: TheSite, viewer: Tutor, id: str) -> Response:
    upload = _own_upload(site, viewer, id)
    if upload.state is State.ADDED and _is_scored(site, upload):
        return RedirectResponse(link("/course", id=upload.course), 303)
    if upload.state is not State.WAITING:
        answer = page(request, "upload_progress.html", upload=upload)
        answer.headers["Refresh"] = "1"
        return answer
    return _check(request, site, upload, Submission(site, upload.answers))


@router.post("/check")
def answer_upload(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    upload = _own_upload(site, viewer, form.get("id"))
    if upload.state is State.WAITING:
        answers = _answers_in(form, upload)
        with form.checked():
            questions.options_from(answers, site.settings)
            if "start" in answers or "end" in answers:
                span_of(form.get("start").strip(), form.get("end").strip())
        if form.errors:
            form.errors = {name: questions.for_a_page(own) for name, own in form.errors.items()}
            return _check(request, site, upload, form)
        # Only what she has been shown is added: a changed answer means another look.
        is_as_shown = answers | _NO_NEW_LOOK == _as_shown(upload) | _NO_NEW_LOOK
        adds = form.get("action") == "add" and is_as_shown and not upload.findings.problem
        with site.database.writing() as connection:
            store.change_upload(
                connection,
                upload.id,
                State.WAITING,
                state=State.ADDING if adds else State.READING,
                answers=answers,
                progress=0,
                tries=0,
                expires=site.clock() + KEPT_SECONDS,
            )
    return RedirectResponse(_address(upload), 303)


@router.post("/discard")
def discard_upload(site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    with site.database.writing() as connection:
        upload = store.find_upload(connection, form.get("id"))
        if upload and upload.tutor == viewer.tutor and upload.state is not State.ADDING:
            store.discard_uploads(connection, [upload.id])
    return RedirectResponse("/upload", 303)


@router.post("/delete")
def delete_course(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    course = form.get("doomed")
    with form.checked("doomed"):
        with site.database.writing() as connection:
            if form.earlier(connection):
                return RedirectResponse(_DELETED, 303)
            is_alone = set(connection.scalars(ids_of(course, "course"))) == {course}
            if not (is_uploaded(course) and is_alone and viewer.has_whole(connection, course)):
                raise FieldError("doomed", "Only a course of yours that an upload made can go.")
            if not form.get("sure"):
                raise FieldError("doomed", "Nothing was deleted. Tick the box to go ahead.")
            store.discard_uploads(connection, store.uploads_to(connection, course))
        with Workspace(site.settings) as workspace:
            clear_courses(workspace, [course], site.clock())
        with site.database.writing() as connection:
            form.spend(connection, viewer.tutor, _DELETED)
        return RedirectResponse(_DELETED, 303)
    return _start(request, site, viewer, form)


def _begin(
    connection: Connection, site: Site, viewer: Viewer, course: str, files: list[UploadFile]
) -> Upload:
    if course and course not in _whole_courses(connection, viewer):
        raise FieldError("course", "Choose one of your courses, or a new one.")
    if len(store.unfinished_uploads(connection, viewer.tutor, site.clock())) >= MOST_UNFINISHED:
        raise FieldError("files", f"You have {MOST_UNFINISHED} uploads waiting. Discard one first.")
    earlier = recall(connection, UPLOADED_WITH, course)
    upload = Upload(
        store.new_upload_id(),
        viewer.tutor,
        course or new_course_id(),
        is_new=not course,
        state=State.RECEIVING,
        expires=site.clock() + KEPT_SECONDS,
        progress=0,
        files=[_safe_name(each.filename or "") for each in files],
        answers={name: [value] for (_, name), (value, _) in earlier.items()},
        findings=Findings(),
    )
    store.begin_upload(connection, upload)
    return upload


def _safe_name(sent: str) -> str:
    """One that any file system takes, and that keeps its ending."""
    name = "".join(filter(str.isprintable, re.split(r"[/\\]", sent)[-1]))
    name = re.sub(r'[:*?"<>|]', "_", name).encode()[-_LONGEST_NAME:].decode(errors="ignore")
    return name.strip(". ") or "file"


def _whole_courses(connection: Connection, viewer: Viewer) -> dict[str, str]:
    """Their titles by id. The tutor of a group cannot add to the rest of the class."""
    own, title = courses.c.course, func.coalesce(course_titles.c.title, courses.c.course)
    query = select(own, title).outerjoin(course_titles, course_titles.c.course == own)
    return dict(connection.execute(query.where(viewer.teaches(own)).order_by(title, own)).all())


def _own_upload(site: Site, viewer: Viewer, id_: str) -> Upload:
    with site.database.reading() as connection:
        upload = store.find_upload(connection, id_) if id_.isalnum() else None
        is_hers = upload and upload.tutor == viewer.tutor and upload.expires > site.clock()
        if upload and is_hers and (upload.is_new or viewer.has_whole(connection, upload.course)):
            return upload
    raise HTTPException(404, "This upload has expired, or was discarded. Upload the files again.")


def _is_scored(site: Site, upload: Upload) -> bool:
    with site.database.reading() as connection:
        query = select(courses.c.closed, courses.c.stale).where(courses.c.course == upload.course)
        course = connection.execute(query).first()
    if upload.findings.offset:
        is_read = site.checkpoints.offset(0) >= upload.findings.offset
        return bool(course and is_read and not course.stale)
    return bool(course and (course.closed or 0) >= (upload.findings.closes or 0))


def _answers_in(form: Submission, upload: Upload) -> Answers:
    of_the_class = () if is_uploaded(upload.course) else (*questions.OF_THE_CLASS, "start", "end")
    return {
        name: sorted(given)
        for name in (*questions.ANSWERS, *_maxima_asked(upload))
        if (given := {own.strip()[:LONGEST_ANSWER] for own in form.fields.get(name, ())} - {""})
        and name not in of_the_class
    }


def _maxima_asked(upload: Upload) -> dict[str, str]:
    """The title of each assessment whose marks lack a maximum, by the name of its field."""
    return {
        name: own.title
        for own in upload.findings.work
        if (name := questions.MAXIMUM_OF + own.id) in upload.answers or own.has_raw_marks
    }


def _is_all_other_work(site: Site, upload: Upload) -> bool:
    """A gradebook does not name its course, and the same students take several."""
    if upload.is_new or not (marked := [own.id for own in upload.findings.work if own.marks]):
        return False
    try:
        markbook = site.read_classroom(upload.course).markbook
    except UnreadableCourse:
        return False
    return markbook.has_marks and not any(id_ in markbook for id_ in marked)


def _as_shown(upload: Upload) -> Answers:
    """The answers, with the courses that the reading chose by itself."""
    chosen = upload.findings.chosen_courses
    return upload.answers | ({"named": chosen} if chosen else {})


def _address(upload: Upload) -> str:
    return link("/upload/check", id=upload.id)


def _start(request: Request, site: Site, viewer: Viewer, form: Submission) -> Response:
    with site.database.reading() as connection:
        own = _whole_courses(connection, viewer)
        unfinished = store.unfinished_uploads(connection, viewer.tutor, site.clock())
    return page(
        request,
        "upload.html",
        400 if form.errors else 200,
        form=form,
        address="/upload",
        courses=own,
        uploaded=list(filter(is_uploaded, own)),
        done=request.query_params.get("done"),
        unfinished=unfinished,
        limit_mb=site.settings.upload_mb,
        most_files=MOST_FILES,
    )


def _check(request: Request, site: Site, upload: Upload, form: Submission) -> Response:
    found, is_own = upload.findings, is_uploaded(upload.course)
    reasons = *found.skipped, *(reason for _, reason in found.rejected)
    asked = questions.asked_by(found.problem, *found.notes, *reasons)
    maxima = dict(islice(_maxima_asked(upload).items(), _MOST_MAXIMA))
    if maxima:  # One maximum for all would be wrong for most gradebooks.
        asked.discard("out_of")
    asked |= {"columns" if own.startswith("column_") else own for own in upload.answers}
    query: dict[str, Any] = {**request.query_params, "id": upload.id}
    with site.database.reading() as connection:
        titled = select(course_titles.c.title).where(course_titles.c.course == upload.course)
        title = connection.scalar(titled) or upload.course
    offered = {
        name: each
        for name, each in questions.QUESTIONS.items()
        if is_own or name not in questions.OF_THE_CLASS
    }
    about_students = [
        own for own in _STUDENTS if own.key != "classes" or found.counts.get("classes")
    ]
    return page(
        request,
        "upload_check.html",
        400 if form.errors else 200,
        form=form,
        address=_address(upload),
        upload=upload,
        found=found,
        title=title,
        is_own=is_own,
        asked=asked | form.errors.keys(),
        needed=questions.asked_by(found.problem),
        maxima=maxima,
        is_all_other_work=_is_all_other_work(site, upload),
        ticked=form.fields.get("named", found.chosen_courses),
        questions=offered,
        columns=questions.COLUMNS,
        for_a_page=questions.for_a_page,
        work=Table("work", "Assessments", "/upload/check", _WORK, prefix="work_").listing(
            query, found.work
        ),
        students=Table("students", "Students", "/upload/check", about_students).listing(
            query, found.students
        ),
    )
