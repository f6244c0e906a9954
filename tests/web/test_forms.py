"""Forms act once, say so, and lose nothing that was typed."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from markupsafe import Markup
from sqlalchemy import select

from earlybell.store.people.credentials import Kind
from earlybell.store.schema.site import steps
from tests.web.school import ADMIN, ART, BIO, BIO_ONLY, BIO_TUTOR, BOTH, MENTOR, PASSWORD

NOTE = 'Rang "her" & <left> a message: é'


def form_in(page, action):
    """Its address, and the fields that a browser would send untouched."""
    address, inside = re.search(rf'(?s)action="({action}[^"]*)"(.*?)</form>', page).groups()
    fields = {}
    for kind, name, value, rest in re.findall(
        r'<input type="(hidden|checkbox)" name="(\w+)" value="([^"]*)"([^>]*)>', inside
    ):
        if kind == "hidden" or "checked" in rest:
            fields.setdefault(name, []).append(Markup(value).unescape())
    return Markup(address).unescape(), fields


def send(visitor, page, to, /, **typed):
    address, fields = form_in(page, to)
    return visitor.post(address, data=fields | typed, follow_redirects=True)


def notes(served):
    with served.database.reading() as connection:
        return [tuple(row) for row in connection.execute(select(steps.c.tutor, steps.c.note))]


def test_a_step_sent_twice_at_once_is_taken_once_and_both_answers_say_so(served):
    tutor = served.signed_in(BIO_TUTOR)
    page = tutor.text("/student", id=BIO_ONLY)
    for action, said in ("note", "The note is saved."), ("resolved", "Resolved."):

        def click(_, action=action):
            return send(tutor, page, "/student/steps", action=action, note=action)

        with ThreadPoolExecutor() as clicks:
            assert all(said in answer.text for answer in clicks.map(click, range(2)))
    assert notes(served) == [(BIO_TUTOR, "note"), (BIO_TUTOR, "resolved")]


def test_the_same_words_from_a_fresh_page_are_another_note(served):
    tutor = served.signed_in(BIO_TUTOR)
    for _ in range(2):
        send(
            tutor, tutor.text("/student", id=BIO_ONLY), "/student/steps", action="note", note="Rang"
        )
    assert len(notes(served)) == 2


@pytest.mark.parametrize(("login", "saved"), [(BIO_TUTOR, [(BIO_TUTOR, NOTE)]), (ADMIN, [])])
def test_a_note_outlasts_the_sign_in_and_is_saved_for_its_author_only(served, login, saved):
    tutor = served.signed_in(BIO_TUTOR)
    page = tutor.text("/student", id=BIO_ONLY)
    served.now += 13 * 3600
    tutor.cookies.clear()
    asked = send(tutor, page, "/student/steps", action="note", note=NOTE)
    assert asked.status_code == 401 and notes(served) == []
    again = send(tutor, asked.text, "/login", login=login, password="mistyped")
    assert 'id="error-password"' in again.text and notes(served) == []
    last = send(tutor, again.text, "/login", login=login, password=PASSWORD)
    assert notes(served) == saved and ("left" in last.text) == bool(saved)


def test_a_form_with_no_true_stamp_is_not_saved_by_signing_in(served):
    case = served.case(BIO, BIO_ONLY).id
    held = f'{{"stamp": ["x.y"], "case": ["{case}"], "action": ["resolved"]}}'
    for text in held, "[1]", "{":
        answer = served.nobody().submit("/login", login=BIO_TUTOR, password=PASSWORD, held=text)
        assert answer.headers["location"] == "/inbox"
    assert notes(served) == []


@pytest.mark.parametrize("login", [BIO_TUTOR, ADMIN])
def test_a_form_from_before_another_sign_in_does_nothing_and_returns_to_its_author(served, login):
    page = served.signed_in(BIO_TUTOR).text("/student", id=BIO_ONLY)
    answer = send(served.signed_in(login), page, "/student/steps", action="note", note="Kept words")
    assert answer.status_code == 403 and notes(served) == []
    assert ("Kept words</textarea>" in answer.text) == (login == BIO_TUTOR)


def test_a_reload_makes_no_second_token_and_revives_none(served):
    tutor = served.signed_in(BIO_TUTOR)
    page = tutor.text("/account")
    first, second = (send(tutor, page, "/account/tokens", label="script").text for _ in range(2))
    assert re.findall(r"eb_token_\w+", first) == re.findall(r"eb_token_\w+", second) != []
    (id_,) = re.findall(r'name="token" value="(\w+)"', second)
    tutor.submit("/account/tokens/revoke", token=id_)
    assert "eb_token_" not in send(tutor, page, "/account/tokens", label="script").text


@pytest.mark.parametrize("has_first_cookie", [True, False])
def test_a_double_click_on_an_invitation_signs_in(served, has_first_cookie):
    visitor, new = served.nobody(), "another long password"
    page = visitor.text("/welcome", key=served.key(Kind.INVITATION, BIO_TUTOR))
    cookies = dict(visitor.cookies)
    send(visitor, page, "/welcome", password=new)
    second = visitor if has_first_cookie else served.nobody(cookies=cookies)
    assert send(second, page, "/welcome", password=new).url.path == "/inbox"
    late = send(served.nobody(cookies=cookies), page, "/welcome", password="some other password")
    assert late.status_code == 410


def test_an_error_stands_beside_its_field_and_the_input_is_kept(served):
    tutor = served.signed_in(BIO_TUTOR)
    page = tutor.text("/student", id=BIO_ONLY)
    answer = send(tutor, page, "/student/steps", action="snooze", until="2001-01-01", note="Ill")
    assert answer.status_code == 400 and 'id="error-until"' in answer.text
    assert "Ill</textarea>" in answer.text and 'value="2001-01-01"' in answer.text
    answer = send(tutor, tutor.text("/account"), "/account/password", current="x", password="y")
    assert 'id="error-current"' in answer.text and "Your account" in answer.text


def test_wrongly_flagged_asks_which_of_several_cases(served):
    mentor, bio = served.signed_in(MENTOR), served.case(BIO, BOTH).id
    page = mentor.text("/student", id=BOTH)
    asked = send(mentor, page, "/student/steps", action="wrongly flagged", note="On placement")
    assert "Which is wrongly flagged?" in asked.text and "On placement</textarea>" in asked.text
    assert "case" not in form_in(asked.text, "/student/steps")[1] and notes(served) == []
    send(mentor, asked.text, "/student/steps", action="wrongly flagged", case=bio)
    assert [served.case(each, BOTH).closed_because for each in (BIO, ART)] == [
        "wrongly flagged",
        None,
    ]
