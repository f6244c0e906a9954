"""What is wrong with the connectors, in words."""

from sqlalchemy import Connection

from earlybell.days import DAY_SECONDS, Days, iso
from earlybell.producers.chunks import a_few
from earlybell.store.intake.connectors import Connector, all_connectors, course_problems

_MOST_PROBLEMS = 10


def connector_findings(connection: Connection, days: Days, now: float) -> list[str]:
    """For `status`."""
    return [
        f"Connector {connector.name}: {problem}"
        for connector in all_connectors(connection)
        for problem in problems_of(connection, connector, days, now)
    ]


def problems_of(connection: Connection, connector: Connector, days: Days, now: float) -> list[str]:
    found = [f"The last sync stopped. {connector.problem}"] if connector.problem else []
    if connector.synced and connector.synced < now - 2 * DAY_SECONDS:
        found.append(
            f"No sync has finished since {iso(days.of(connector.synced))}, so its courses stand "
            "still and raise no alerts."
        )
    by_problem = list(course_problems(connection, connector.name).items())
    found += [
        f"Not read, and left as before: course {a_few(courses)}. {problem}"
        for problem, courses in by_problem[:_MOST_PROBLEMS]
    ]
    if rest := sum(len(courses) for _, courses in by_problem[_MOST_PROBLEMS:]):
        found.append(f"{rest:,} more courses were not read, for other reasons.")
    return found
