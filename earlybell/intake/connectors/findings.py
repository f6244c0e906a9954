"""What is wrong with the connectors, in words."""

from dataclasses import dataclass

from sqlalchemy import Connection

from earlybell.days import DAY_SECONDS, Days, iso
from earlybell.producers.chunks import a_few
from earlybell.store.intake.connectors import Connector, all_connectors, course_problems

_MOST_PROBLEMS = 10


@dataclass
class ConnectorStatus:
    name: str
    platform: str
    syncing: bool
    last_sync: str | None  # The last that finished.
    problems: list[str]


def connector_statuses(connection: Connection, days: Days, now: float) -> list[ConnectorStatus]:
    """For `status` and the System page alike."""
    return [
        ConnectorStatus(
            each.name,
            each.platform,
            each.is_syncing,
            days.moment(int(each.synced)).isoformat() if each.synced else None,
            problems_of(connection, each, days, now),
        )
        for each in all_connectors(connection)
    ]


def problems_of(connection: Connection, connector: Connector, days: Days, now: float) -> list[str]:
    found = [f"The last sync stopped. {connector.problem}"] if connector.problem else []
    if connector.synced and connector.synced < now - 2 * DAY_SECONDS:
        found.append(
            f"No sync has finished since {iso(days.of(connector.synced))}, so its courses are not "
            "updated and raise no alerts."
        )
    by_problem = list(course_problems(connection, connector.name).items())
    found += [
        f"Not read, and left as before: course {a_few(courses)}. {problem}"
        for problem, courses in by_problem[:_MOST_PROBLEMS]
    ]
    if rest := sum(len(courses) for _, courses in by_problem[_MOST_PROBLEMS:]):
        found.append(f"{rest:,} more courses were not read, for other reasons.")
    return found
