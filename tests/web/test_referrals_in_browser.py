"""Referrals and many at once in Chromium, by keyboard and at a phone's width."""

from playwright.sync_api import expect

from earlybell.store.people.credentials import Kind
from earlybell.web.rendering import link
from tests.web import test_browser, test_referrals, test_single_sign_on
from tests.web.school import ADMIN, BIO_ONLY, BIO_TUTOR, BOTH, NAMES
from tests.web.test_browser import findings
from tests.web.test_forms import NOTE, notes
from tests.web.test_referrals import CARER, KEPT

store_kind, browser, page = test_browser.store_kind, test_browser.browser, test_browser.page
referred, provider = test_referrals.referred, test_single_sign_on.provider


def sign_in(page, served, login):
    page.goto(served.url + link("/welcome", key=served.key(Kind.DEMO, login)))


def press(page, name, role="button"):
    page.get_by_role(role, name=name).first.press("Enter")


def test_an_officer_takes_up_a_referral_and_a_leader_drafts_for_many(page, referred):
    page.set_viewport_size({"width": 360, "height": 740})
    sign_in(page, referred, CARER)
    press(page, "Referrals (1)", "link")
    press(page, NAMES[BOTH], "link")
    page.get_by_label("Note kept to Wellbeing").fill(KEPT)
    press(page, "Take up")
    expect(page.locator(".history")).to_contain_text(KEPT)
    expect(page.get_by_label("Note kept to Wellbeing")).to_have_value("")
    assert findings(page) == []
    referred.now += 7.5 * 86_400
    sign_in(page, referred, ADMIN)
    press(page, "Overdue", "link")
    page.get_by_label(f"Tick {NAMES[BIO_ONLY]}").press("Space")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Mark as contacted")).to_be_focused()
    expect(page.get_by_role("button", name="Draft messages")).to_be_in_viewport()
    assert findings(page) == []
    press(page, "Draft messages")
    expect(page.get_by_text(f"Hello {NAMES[BIO_ONLY]},")).to_be_visible()
    assert findings(page) == []
    press(page, "Once sent, mark as contacted", "link")
    press(page, "Mark as contacted")
    expect(page.get_by_text("1 student marked as contacted.")).to_be_in_viewport()


def test_filters_fold_away_only_on_a_phone_and_only_while_none_is_chosen(page, referred):
    sign_in(page, referred, CARER)
    status = page.get_by_role("combobox", name="Status")
    page.goto(f"{referred.url}/referrals?q=emile")
    expect(status).to_be_visible()
    page.set_viewport_size({"width": 360, "height": 740})
    expect(status).to_be_hidden()
    page.get_by_text("Filters").press("Enter")
    status.select_option("Waiting")
    with page.expect_navigation():
        press(page, "Apply")
    expect(status).to_be_visible()


def test_a_note_is_saved_after_single_sign_on_for_its_author_only(page, database, provider):
    with test_single_sign_on.with_provider(database, provider.url) as served:
        for login, lands_on in (ADMIN, "Bea Biologist"), (BIO_TUTOR, "The note is saved."):
            sign_in(page, served, BIO_TUTOR)
            page.goto(served.url + link("/student", id=BIO_ONLY))
            page.route("**/sight", lambda route: route.abort())
            page.locator("[name=note]").fill(NOTE)
            page.context.clear_cookies()
            with page.expect_navigation():  # Until the script that holds the note has loaded.
                press(page, "Add note")
            provider.claims = {"email": login, "sub": login}
            press(page, "Sign in with your institution", "link")
            expect(page.get_by_text(lands_on).first).to_be_visible()
        assert notes(served) == [(BIO_TUTOR, NOTE)]
