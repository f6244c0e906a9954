"""Takes the list of Names and Roles for the roster of a course that has no better one."""

from datetime import UTC, datetime

from sqlalchemy import select

from earlybell.events import AnyEvent, Enrolment, Staff, Withdrawal
from earlybell.intake.stored import StoredMemory
from earlybell.log.messages import FILE_SOURCE
from earlybell.producers.chunks import Chunk, Sighting
from earlybell.producers.formats.tables.roster import MASS_REMOVAL_SHARE, MASS_REMOVAL_STUDENTS
from earlybell.producers.identity.directory import OUTSET, Directory
from earlybell.producers.memory import Topic
from earlybell.producers.parsing.ids import LONGEST_ID, digest, email_in, person_id
from earlybell.producers.publisher import publish
from earlybell.store.engine.database import put
from earlybell.store.people.lti_platforms import CANVAS
from earlybell.store.people.units import place
from earlybell.store.schema.lti import lti_members
from earlybell.store.schema.people import course_titles
from earlybell.units import Place
from earlybell.web.context import Site
from earlybell.web.lti.claims import Launch
from earlybell.web.lti.members import Member, may_be_teachers, sections_in
from earlybell.workspace import Workspace


def take_roster(site: Site, launch: Launch, members: list[Member]) -> None:
    """For a teacher's launch. Where a roster or a connector lists the course, it does nothing."""
    memory, now = StoredMemory(site.database, site.days), site.clock()
    directory = Directory(memory, now)
    course = directory.course(launch.course)
    if any(said != "staff" for said, _ in memory.shelf(Topic.ENROLMENT, course).values()):
        return
    listed = {launch.person_of(each.user_id, each.custom): each for each in members}
    listed = {id_: each for id_, each in listed.items() if not memory.is_forgotten(id_)}
    staff = {launch.person, *(id_ for id_, each in listed.items() if not each.is_learner)}
    learners = {id_: each for id_, each in listed.items() if id_ not in staff}
    own = lti_members.c
    with site.database.reading() as connection:
        query = select(own.student, own.is_listed).where(own.course == launch.course)
        before: dict[str, bool] = dict(connection.execute(query).all())
    gone = {id_ for id_, was_listed in before.items() if was_listed and id_ not in listed}
    if len(gone) > max(MASS_REMOVAL_STUDENTS, MASS_REMOVAL_SHARE * sum(before.values())):
        gone = set()  # More likely the end of term, or a short answer.
    # Left out, they join with their first click or work, and cannot be said never to have started.
    in_doubt = set() if launch.platform.kind == CANVAS else may_be_teachers(members)
    sure = (id_ for id_, each in learners.items() if id_ in before or each.user_id not in in_doubt)
    new = {id_ for id_ in sure if not before.get(id_)}

    chunk = Chunk()
    chunk.events += _events(launch, new, gone, staff, is_first=not before, now=now)
    chunk.sightings |= {_sighting(launch.course, *each) for each in learners.items()}
    directory.settle(chunk)
    with Workspace(site.settings) as workspace:
        publish(workspace.log, FILE_SOURCE, chunk.events)
    with site.database.writing() as connection:
        memory.save(connection)
        put(connection, lti_members, [(launch.course, id_, id_ in new) for id_ in new | gone])
        if title := launch.claims.context.title:
            put(connection, course_titles, [(course, title[:LONGEST_ID])], replace=False)
        if launch.platform.kind == CANVAS:
            sections = {id_: sections_in(each.custom) for id_, each in learners.items()}
            place(connection, {Place("group", course, id_): own for id_, own in sections.items()})


def _events(
    launch: Launch, new: set[str], gone: set[str], staff: set[str], is_first: bool, now: float
) -> list[AnyEvent]:
    course, present = launch.course, datetime.fromtimestamp(now, UTC)
    joined = OUTSET if is_first else present  # Whoever is added later owes no earlier work.
    return [
        *(
            Staff(id=f"lti-staff-{id_}", time=OUTSET, course=course, student=id_, unconfirmed=True)
            for id_ in sorted(staff)
        ),
        *(
            Enrolment(
                id=digest("lti", "in", id_, joined),
                time=joined,
                course=course,
                student=id_,
                role="unknown",  # So any source that says they are staff overrules it.
                undated=is_first,
            )
            for id_ in sorted(new)
        ),
        *(
            Withdrawal(id=digest("lti", "out", id_, now), time=present, course=course, student=id_)
            for id_ in sorted(gone)
        ),
    ]


def _sighting(course: str, person: str, member: Member) -> Sighting:
    name, email = (member.name or "")[:LONGEST_ID], email_in(member.email or "")
    others = (each.strip()[:LONGEST_ID] for each in (member.lis_person_sourcedid, email) if each)
    return Sighting(
        course, person, name or None, email, tuple(map(person_id, filter(None, others)))
    )
