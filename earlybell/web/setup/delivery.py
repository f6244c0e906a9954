"""Where alerts are sent, and a test message to each place."""

from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection

from earlybell.errors import FieldError
from earlybell.outreach.dispatch import destinations_of, send_test
from earlybell.settings.site import MAIL
from earlybell.store.cases.deliveries import delivery_status
from earlybell.store.people.accounts import ADDRESS
from earlybell.web.context import Site, TheSite, home_of
from earlybell.web.forms import Submission, Submitted
from earlybell.web.guard import Tutor
from earlybell.web.setup.frame import Section, Step, setup_page

router = APIRouter(prefix="/setup/delivery")


def steps(site: Site, connection: Connection) -> list[Step]:
    places = site.settings.destinations()
    failing = [own["destination"] for own in delivery_status(connection, places) if own["problem"]]
    words = "Alerts are only in the inbox until mail, a chat or a webhook is set."
    if places:
        words = f"Failing: {', '.join(failing)}." if failing else f"Sent to {', '.join(places)}."
    is_done = bool(places) and not failing
    return [Step("Send alerts", is_done, words, router.prefix, is_optional=not places)]


section = Section("Delivery", router, steps)


@router.get("")
def show_delivery(request: Request, site: TheSite) -> Response:
    return _show(request, site, Submission(site))


@router.post("")
def try_delivery(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    name, to = form.get("destination"), form.get("to").strip()
    with site.database.reading() as connection:
        is_sent = form.earlier(connection)
    with form.checked():
        known = {each.name: each for each in destinations_of(site.settings, home_of(request, site))}
        if name not in known:
            raise FieldError("", "There is no such destination.")
        if name == MAIL and not ADDRESS.fullmatch(to):
            raise FieldError("to", "Give an e-mail address.")
        if not is_sent and (problem := send_test(known[name], to)):
            raise FieldError("", problem)
        with site.database.writing() as connection:
            form.spend(connection, viewer.tutor, router.prefix)
    return _show(request, site, form, "" if form.errors else name)


def _show(request: Request, site: Site, form: Submission, sent: str = "") -> Response:
    with site.database.reading() as connection:
        places = delivery_status(connection, site.settings.destinations())
    return setup_page(
        request, "setup/delivery.html", form, destinations=places, sent=sent, mail=MAIL
    )
