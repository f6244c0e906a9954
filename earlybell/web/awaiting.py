"""What awaits a viewer beyond their own cases, for the menu and templates/referred.html."""

from sqlalchemy import Connection, select

from earlybell.days import DAY_SECONDS
from earlybell.folding import folded, words_of
from earlybell.store.cases.overdue import count_overdue, leads_anything
from earlybell.store.cases.referrals import Referral, count_waiting, find_referrals
from earlybell.store.people.grants import GRANT_TABLES
from earlybell.store.people.scope import Viewer
from earlybell.store.people.teams import teams_of
from earlybell.store.schema.people import course_tutors
from earlybell.store.schema.referrals import referrals, teams
from earlybell.store.schema.structure import unit_tutors
from earlybell.web.context import Site


def overdue_before(site: Site) -> float:
    """What has waited since before this instant has waited too long."""
    return site.clock() - site.settings.overdue_days * DAY_SECONDS


def has_only_a_team(connection: Connection, viewer: Viewer) -> bool:
    """Whether referrals are all their work, so that the pages of students would be empty."""
    return bool(teams_of(connection, viewer.tutor)) and not viewer.has_grants(
        connection, *GRANT_TABLES, unit_tutors
    )


def searched_text(referral: Referral) -> str:
    return f"{referral.name or ''} {referral.email or ''} {referral.student} {referral.title}"


class Awaiting:
    """The methods read the store when they are called, as most pages need neither."""

    def __init__(self, site: Site, connection: Connection, viewer: Viewer) -> None:
        self._site, self._viewer = site, viewer
        self.has_teams = bool(connection.scalar(select(select(teams).exists())))
        self.is_in_a_team = self.has_teams and bool(teams_of(connection, viewer.tutor))
        self.referrals = count_waiting(connection, viewer) if self.is_in_a_team else 0
        self.leads = leads_anything(connection, viewer)
        self.is_head = self.leads and viewer.is_leader(connection)
        self.has_courses = viewer.has_grants(connection, course_tutors, unit_tutors)
        self.has_only_a_team = has_only_a_team(connection, viewer)

    def overdue(self) -> tuple[int, int]:
        """Cases, and referrals."""
        if not self.leads:
            return 0, 0
        with self._site.database.reading() as connection:
            before = overdue_before(self._site)
            return count_overdue(connection, self._viewer, before, self._site.today)

    def matching(self, text: str) -> int:
        """How many of the referrals to the viewer's teams a search finds."""
        if not (self.is_in_a_team and (words := words_of(text))):
            return 0
        with self._site.database.reading() as connection:
            found = find_referrals(connection, self._viewer, self._viewer.is_in(referrals.c.team))
        return sum(all(word in folded(searched_text(each)) for word in words) for each in found)
