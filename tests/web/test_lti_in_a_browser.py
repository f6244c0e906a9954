"""A launch from a frame on another site, in a Chromium that blocks third-party cookies."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from earlybell.store.people.credentials import Kind
from tests.programs import require_programs
from tests.web.lti_platform import LEARNER, member
from tests.web.school import ADMIN, BIO, BOTH, NAMES
from tests.web.test_browser import QUIET_FLAGS, findings
from tests.web.test_lti import TEACHER, change, platform_of, site

__all__ = ["site"]


@pytest.mark.parametrize("store_kind", ["sqlite"])
def test_a_teacher_and_a_student_open_it_from_a_frame(site):
    require_programs("chromium")
    flags = [*QUIET_FLAGS, "--test-third-party-cookie-phaseout"]
    with platform_of(site) as moodle, sync_playwright() as playwright:
        site.url = site.url.replace("127.0.0.1", "localhost")  # Another site, to a browser.
        moodle.members = [member(TEACHER, "Instructor")]
        change(site, student_view=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        course = browser.new_context(viewport={"width": 375, "height": 700}).new_page()

        def open_earlybell():
            course.goto(f"{moodle.url}/course")
            with course.context.expect_page() as opened:
                course.frame_locator("iframe").get_by_role("link").press("Enter")
            return opened.value

        moodle.as_person(TEACHER, BIO)
        open_earlybell().wait_for_url(f"{site.url}/course?id={BIO}")
        moodle.as_person(BOTH, BIO, LEARNER)
        own = open_earlybell()
        expect(own.get_by_text(NAMES[BOTH])).to_be_visible()
        own.get_by_role("button", name="Ask for help").press("Enter")
        expect(own.get_by_text("You asked for help on")).to_be_visible()
        assert findings(own) == []
        own.goto(f"{site.url}/welcome?key={site.key(Kind.DEMO, ADMIN)}")
        own.goto(f"{site.url}/setup/lti")
        assert "Register by hand" in own.content() and findings(own) == []
