"""Who may sign in, and whom they see."""

from operator import itemgetter
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection, func, select

from earlybell.errors import EarlybellError, FieldError
from earlybell.intake.by_hand import Asked, grant_asked
from earlybell.intake.granted import list_access, list_grants
from earlybell.store.people import accounts, credentials, unconfirmed
from earlybell.store.people.grants import read_grants, remove_grants, vouch_for
from earlybell.store.people.invitations import enabled_tutor, invite_tutor, named_tutor
from earlybell.store.people.known import names_of
from earlybell.store.people.other_ids import student_ids
from earlybell.store.people.scope import Viewer
from earlybell.store.people.teams import teams_of
from earlybell.store.people.units import known_units, read_unit_grants, remove_unit_grants
from earlybell.store.schema.core import courses
from earlybell.store.schema.people import course_titles
from earlybell.units import KINDS
from earlybell.web.context import Site, TheSite, home_of
from earlybell.web.forms import Submission, Submitted, secret_for
from earlybell.web.guard import Tutor
from earlybell.web.rendering import link
from earlybell.web.setup.frame import Section, Step, setup_page
from earlybell.web.table import Column, Filter, Table
from earlybell.words import called, plural

router = APIRouter(prefix="/setup/accounts")
Row = dict[str, Any]
_LONGEST_NAME = 200


def _role(row: Row) -> str:
    if row["unconfirmed"] or row["disabled"]:
        return "Unconfirmed" if row["unconfirmed"] else "Disabled"
    return "Administrator" if row["admin"] else "Tutor"


_ROLES = "Administrator", "Tutor", "Disabled", "Unconfirmed"
_PEOPLE: Table[Row] = Table(
    "accounts",
    "Accounts",
    router.prefix,
    [
        Column("login", "Login", itemgetter("login")),
        Column("name", "Name", itemgetter("name")),
        Column("role", "Role", _role),
        Column("courses", "Courses", itemgetter("courses"), "number"),
        Column("students", "Students", lambda row: row["tutees"] + row["students"], "number"),
        Column("units", "Departments and the like", itemgetter("units"), "number"),
    ],
    [Filter("role", "Role", {each: each for each in _ROLES}, lambda row, own: _role(row) == own)],
)


def steps(site: Site, connection: Connection) -> list[Step]:
    count = connection.scalar(select(func.count()).select_from(accounts.LOGINS.subquery())) or 0
    others = max(0, count - 1)
    words = "Give each tutor their courses or students. A roster or a connector can do it for all."
    words = f"Besides you: {plural(others, 'account')}." if others else words
    return [Step("Let tutors in", bool(others), words, router.prefix)]


section = Section("Accounts", router, steps)


@router.get("")
def list_accounts(request: Request, site: TheSite) -> Response:
    return _list(request, site, Submission(site))


@router.post("")
def add_account(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    tutor, key = accounts.login_of(form.get("login")), _key(request, form)
    with form.checked("login"):
        with site.database.writing() as connection:
            if not form.earlier(connection):
                if accounts.account(connection, tutor):
                    raise FieldError("login", "They have an account. Open it from the list.")
                accounts.add_account(connection, tutor, _name(form), bool(form.get("admin")))
                if not site.settings.oidc_issuer:
                    invite_tutor(connection, tutor, site.clock(), key)
                form.spend(connection, viewer.tutor, _address(tutor))
        return _one(request, site, viewer, tutor, Submission(site), key)
    return _list(request, site, form)


@router.get("/one")
def show_account(request: Request, site: TheSite, viewer: Tutor, login: str = "") -> Response:
    return _one(request, site, viewer, login, Submission(site))


@router.post("/one")
def change_account(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    tutor, action = accounts.login_of(form.get("login")), form.get("action")
    with form.checked():
        with site.database.writing() as connection:
            _act(connection, named_tutor(connection, tutor), action, form)
            if not accounts.administrators(connection):
                raise EarlybellError("That would leave no administrator, so nothing was changed.")
        return RedirectResponse(_address(tutor, action), 303)
    return _one(request, site, viewer, tutor, form)


@router.post("/invite")
def invite(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    tutor, key = accounts.login_of(form.get("login")), _key(request, form)
    with form.checked(), site.database.writing() as connection:
        if not form.earlier(connection):
            invite_tutor(connection, enabled_tutor(connection, tutor), site.clock(), key)
            form.spend(connection, viewer.tutor, _address(tutor))
    return _one(request, site, viewer, tutor, form, key)


@router.post("/grant")
def give_access(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    def given(name: str) -> list[str]:
        return [own] if (own := form.get(name).strip()) else []

    tutor = accounts.login_of(form.get("login"))
    asked = Asked(given("course"), given("tutee"), {own: given(own) for own in KINDS if given(own)})
    with form.checked("grant"):
        if not any(asked):
            raise EarlybellError("Fill in at least one of these.")
        with site.database.writing() as connection:
            ahead = bool(form.get("ahead"))
            notes = grant_asked(connection, named_tutor(connection, tutor), asked, ahead)
        return _one(request, site, viewer, tutor, Submission(site), notes=["Saved.", *notes])
    return _one(request, site, viewer, tutor, form)


def _act(connection: Connection, tutor: str, action: str, form: Submission) -> None:
    match action:
        case "save":
            accounts.add_account(connection, tutor, _name(form), bool(form.get("admin")))
        case "disable":
            accounts.disable_account(connection, tutor)
        case "confirm":
            waiting, _ = unconfirmed.waiting_for_confirmation(connection)
            unconfirmed.confirm(connection, [tutor] if tutor in waiting else [], [])
            vouch_for(connection, tutor)
        case "withdraw":
            _withdraw(connection, tutor, form)
        case _:
            raise EarlybellError("There is no such action.")


def _withdraw(connection: Connection, tutor: str, form: Submission) -> None:
    """Just the one grant of a row. The command takes every grant that names a course."""
    if unit := form.get("unit"):
        held = read_unit_grants(connection, tutor)
        return remove_unit_grants(connection, [own for own in held if str(own.unit) == unit])
    course, students = form.get("course"), student_ids(connection, form.get("student"))
    own = read_grants(connection, tutor)
    remove_grants(
        connection, [each for each in own if each.course == course and each.student in students]
    )


def _name(form: Submission) -> str:
    return form.get("name").strip()[:_LONGEST_NAME]


def _key(request: Request, form: Submission) -> str:
    return f"eb_{credentials.Kind.INVITATION}_{secret_for(request, form)}"


def _address(tutor: str, done: str = "") -> str:
    return link(f"{router.prefix}/one", login=tutor, done=done)


def _list(request: Request, site: Site, form: Submission) -> Response:
    with site.database.reading() as connection:
        people = _PEOPLE.listing(request.query_params, list_access(connection))
    return setup_page(request, "setup/accounts.html", form, people=people)


def _one(
    request: Request,
    site: Site,
    viewer: Viewer,
    tutor: str,
    form: Submission,
    key: str = "",
    notes: list[str] | None = None,
) -> Response:
    with site.database.reading() as connection:
        if not (own := next(iter(list_access(connection, tutor)), None)):
            raise HTTPException(404, "They have no account, and no access.")
        rows = list_grants(connection, tutor)
        names = names_of(connection, {row["student"] for row in rows if row["student"]})
        titled = select(courses.c.course, course_titles.c.title).outerjoin(
            course_titles, course_titles.c.course == courses.c.course
        )
        titles = dict(connection.execute(titled.order_by(courses.c.course)).all())
        units, teams = known_units(connection), teams_of(connection, tutor)
        is_live = key and credentials.link(connection, key, site.clock())

    def words(row: Row) -> str:
        title = titles.get(row["course"])
        course = row["course"] and f"course {row['course']}" + f" ({title})" * bool(title)
        student = row["student"] and f"student {called(row['student'], names.get(row['student']))}"
        return row["unit"] or " in ".join(filter(None, (student, course)))

    columns: list[Column[Row]] = [
        Column("sees", "Sees", words),
        Column("origin", "Given", itemgetter("origin")),
        Column("known", "Known to earlybell", itemgetter("known")),
        Column("buttons", "Actions", None),
    ]
    query = {**request.query_params, "login": tutor}
    grants = Table("grants", "Access", f"{router.prefix}/one", columns).listing(query, rows)
    site.log_viewing(
        viewer, "account page", [row["student"] for row in grants.rows if row["student"]]
    )
    return setup_page(
        request,
        "setup/account.html",
        form,
        address=_address(tutor),
        own=own,
        role=_role(own),
        grants=grants,
        is_uncertain=any(row["origin"] == "uncertain" for row in rows),
        teams=teams,
        titles=titles,
        units={kind: sorted({own.name for own in units if own.kind == kind}) for kind in KINDS},
        invitation=f"{home_of(request, site)}/welcome?key={key}" if is_live else "",
        days=credentials.LINK_DAYS,
        notes=notes or [],
        done=request.query_params.get("done"),
    )
