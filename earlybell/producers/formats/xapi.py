"""xAPI statements, as Moodle's logstore plugin, Open edX and other tools write them."""

import re
import uuid
from functools import lru_cache
from typing import Any

import msgspec
from xxhash import xxh3_128_hexdigest

from earlybell.events import Void
from earlybell.producers.chunks import Sighting, Skip
from earlybell.producers.formats.meanings import Meaning
from earlybell.producers.formats.moodle.names import FRONT_PAGE, GUESTS, event_kind
from earlybell.producers.formats.translation import (
    MARK_ID,
    NO_COURSE,
    NOBODY,
    NOT_THEIR_DOING,
    SUBMISSION_ID,
    Translation,
    listed,
    number,
    part,
    share,
)
from earlybell.producers.parsing.ids import (
    LONGEST_ID,
    course_id,
    digest,
    email_in,
    person_id,
    text_of,
)

_MOODLE_INFO = "http://lrs.learninglocker.net/define/extensions/info"
_OPEN_EDX = re.compile(r"(?:course|ccx|block)-v1:|/xblock/|i4x:")
_MODULE = re.compile(r"/mod/(\w+)/(?:view\.php\?id|.*\bcmid)=(\d+)")
_MOODLE_COURSE = "/course/view.php?"
_MOST_POINTS = 1e9
_NOT_CONTENT = ("stored", "authority", "version")  # Added by a store that passed it on.
_sorted = msgspec.json.Encoder(order="sorted")

Json = dict[str, Any]


def statement_id(statement: Json, out: Translation) -> str:
    """Its own id or, as Moodle sends none, one that a retry will get again."""
    if given := text_of(statement.get("id")):
        return given
    if not (statement.get("timestamp") or out.is_file):
        return str(uuid.uuid4())  # Nothing tells a retry from a second click.
    content = statement | {"context": dict(part(statement, "context"))}
    content["context"].pop("registration", None)
    for name in _NOT_CONTENT:
        content.pop(name, None)
    found = xxh3_128_hexdigest(_sorted.encode(content))
    return out.numbered(f"{found[:8]}-{found[8:12]}-4{found[13:16]}-8{found[17:20]}-{found[20:]}")


def read_statement(statement: Json, id_: str, out: Translation) -> None:
    verb = _last_part(text_of(part(statement, "verb").get("id")))
    target, context = part(statement, "object"), part(statement, "context")
    if not (verb and target):
        raise ValueError("a statement needs a `verb` with an `id`, and an `object`")
    written = statement.get("timestamp") or statement.get("stored")
    if verb == "voided":
        return _void(text_of(target.get("id")), written, out)
    if target.get("objectType") in ("Agent", "Group", "StatementRef", "SubStatement"):
        raise Skip("about a person or another statement")

    around = part(context, "contextActivities")
    parents = listed(around.get("parent"))
    activities = _activities([target, *parents, *listed(around.get("grouping"))])
    address, kind, _ = activities[0]
    event = text_of(part(context, "extensions", _MOODLE_INFO).get("event_name"))
    module = _module(address) or next(filter(None, (_module(each[0]) for each in activities)), None)
    if event:
        meaning = _moodle_meaning(event_kind(event), verb, out)
    else:
        meaning = _meaning(verb, kind, module, activities[1 : len(parents) + 1], out)

    course = _course(activities, around)
    is_edx = not event and bool(_OPEN_EDX.search(course or address))
    if course:
        course = course_id(course, out.prefix)
    elif event or is_edx or not (course := out.options.only_course):
        raise Skip(NO_COURSE if event or is_edx else f"{NO_COURSE} (--course names one)")
    actor = part(statement, "actor")
    student, email = _person(actor, out.prefix)
    name = text_of(actor.get("name"))
    if name.lower() in GUESTS:
        raise Skip(NOBODY)
    marker = None
    if "instructor" in context and _identifier(instructor := part(context, "instructor")):
        marker = person_id(_identifier(instructor), out.prefix)
        if verb == "receive" and marker != student:  # A teacher looked at their attempt.
            raise Skip(NOT_THEIR_DOING)

    score = part(statement, "result", "score")
    mark = share(score.get("raw"), score.get("max"), score.get("min")) if score else None
    if mark is None and score and not event and "max" not in score:
        mark = share(score.get("scaled"), 1)  # Moodle's runs from -1, and other tools' from 0.
    is_moodle = bool(event or module or _MOODLE_COURSE in address)
    if event.endswith("attempt_submitted") and number(score.get("raw")) == 0:
        mark = None  # Moodle sends this too while an essay question awaits marking.
    points = None if is_moodle or "max" in score else number(score.get("raw"))
    # Open edX gives one id to statements that differ only in their object.
    id_ = f"{_event_id(id_)}-{digest(address)}" if is_edx else _event_id(id_)
    resource = module[1] if module else address.rpartition("/xblock/")[2]
    time = out.time(written, "timestamp")
    out.emit(
        meaning,
        id_,
        time,
        course,
        student,
        "xapi",
        resource,
        mark,
        bool(score),
        marker,
        points=points if points is not None and abs(points) <= _MOST_POINTS else None,
        role="unknown" if is_moodle else None,
        unconfirmed=is_moodle,
    )
    if name or email:
        out.chunk.sightings.add(Sighting(course, student, name[:LONGEST_ID] or None, email))


def _activities(written: list[Any]) -> list[tuple[str, str, Json]]:
    """Each one's id, the last part of its type, and itself."""
    try:  # Nearly always they are whole, and this is the gateway's busiest line.
        return [
            (each["id"].strip(), _last_part(each["definition"]["type"]), each) for each in written
        ]
    except (KeyError, TypeError, AttributeError):
        return [
            (
                text_of(each.get("id")),
                _last_part(text_of(part(each, "definition").get("type"))),
                each,
            )
            for each in map(part, written)
        ]


def _moodle_meaning(event: str, verb: str, out: Translation) -> Meaning:
    if verb == "answered" and event.endswith(("attempt_submitted", "response_submitted")):
        raise Skip("single questions")
    if event in ("core user_enrolment_updated", "mod_scorm status_submitted") or verb == "attended":
        event = f"{event} {verb}"
    return out.meaning("moodle", event)


def _meaning(
    verb: str,
    kind: str,
    module: tuple[str, str] | None,
    parents: list[tuple[str, str, Json]],
    out: Translation,
) -> Meaning:
    if kind == "cmi.interaction" and any(own == kind for _, own, _ in parents):
        raise Skip("single questions")
    if module and verb == "viewed":
        return out.meaning("moodle", f"mod_{module[0]} course_module_viewed")
    return out.meaning("xapi", f"{verb} {'module' if module and kind == 'course' else kind}")


def _course(activities: list[tuple[str, str, Json]], around: Json) -> str | None:
    for address, kind, activity in activities:
        if kind == "course" and address and "/mod/" not in address:
            if address.endswith(".php?id=0"):
                return None
            if address.endswith(f".php?id={FRONT_PAGE}"):
                sites = [
                    part(each, "definition", "name") for each in listed(around.get("category"))
                ]
                if (name := part(activity, "definition", "name")) and name in sites:
                    return None
            return address
    return None


def _identifier(agent: Json) -> str:
    return (
        text_of(part(agent, "account").get("name"))
        or text_of(agent.get("mbox") or agent.get("openid"))
        or text_of(agent.get("mbox_sha1sum")).lower()
    )


def _person(actor: Json, prefix: str) -> tuple[str, str | None]:
    if actor.get("objectType") == "Group":
        raise Skip("by a group")
    identifier = _identifier(actor)
    if identifier in ("0", "-1", "anonymous", "guest"):
        raise Skip(NOBODY)
    return person_id(identifier, prefix), email_in(identifier) if "@" in identifier else None


def _void(target: str, written: object, out: Translation) -> None:
    if not target:
        raise ValueError("a void needs the id of a statement as its `object`")
    time = out.time(written or out.options.days.moment(out.options.now), "timestamp")
    for suffix in "", SUBMISSION_ID, MARK_ID:
        voided = _event_id(target) + suffix
        out.chunk.events.append(Void(id=f"void-{voided}", time=time, target=voided))


def _event_id(id_: str) -> str:
    return id_.lower() if len(id_) <= LONGEST_ID else digest(id_)


@lru_cache(1024)
def _last_part(iri: str) -> str:
    return iri.rstrip("/").rpartition("/")[2].lower()


@lru_cache(16_384)
def _module(address: str) -> tuple[str, str] | None:
    """A Moodle module's kind and id."""
    found = _MODULE.search(address[:LONGEST_ID])
    return (found[1], found[2]) if found else None
