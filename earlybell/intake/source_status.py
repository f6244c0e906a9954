"""How each source of events is doing, for `status` and the System page alike."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from sqlalchemy import Connection, func, select

from earlybell.days import DAY_SECONDS, Days
from earlybell.log.messages import CLOCK_SOURCE, FILE_SOURCE
from earlybell.store.intake.sources import all_sources, feed_delays
from earlybell.store.people.unconfirmed import waiting_for_confirmation
from earlybell.store.schema.core import rejections, tallies
from earlybell.store.schema.intake import skips
from earlybell.words import span

SILENT_SECONDS = DAY_SECONDS
BEHIND_SECONDS = 15 * 60  # A platform that posts in batches does so every minute or so.


@dataclass
class SourceStatus:
    name: str
    state: str = "no token"  # Or "active", "unconfirmed", "revoked", "files".
    last_event: str | None = None
    applied: int = 0
    duplicate: int = 0
    skipped: int = 0
    rejected: int = 0
    behind_minutes: int | None = None  # The age of its newest click, when it last sent one.
    skip_reasons: dict[str, int] = field(default_factory=dict)


def source_statuses(
    connection: Connection, days: Days, now: float
) -> list[tuple[SourceStatus, str | None]]:
    """By name, each with a warning if it needs one."""
    states = {
        each.name: "revoked" if each.revoked else "active" for each in all_sources(connection)
    }
    states |= dict.fromkeys(waiting_for_confirmation(connection)[1], "unconfirmed")
    delays = feed_delays(connection)
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    reasons: defaultdict[str, Counter[str]] = defaultdict(Counter)
    last: defaultdict[str, float] = defaultdict(float)
    for source, result, events, received in connection.execute(select(tallies)):
        counts[source][result], last[source] = events, max(last[source], received)
    for source, reason, events, received in connection.execute(select(skips)):
        reasons[source][reason], last[source] = events, max(last[source], received)
    kept = select(rejections.c.source, func.count(), func.max(rejections.c.time))
    for source, events, received in connection.execute(kept.group_by(rejections.c.source)):
        counts[source]["kept aside"], last[source] = events, max(last[source], received)
    found = []
    for name in sorted({*states, *last} - {CLOCK_SOURCE}):
        own = counts[name]
        status = SourceStatus(
            name,
            "files" if name == FILE_SOURCE else states.get(name, "no token"),
            days.moment(int(last[name])).isoformat() if last[name] else None,
            own["applied"],
            own["duplicate"],
            own["skipped"] + reasons[name].total(),
            own["kept aside"],
            int(delays[name] / 60) if name in delays else None,
            dict(reasons[name].most_common()),
        )
        is_expected = status.state == "active"
        warning = _warning(name, last[name], delays.get(name, 0), now) if is_expected else None
        found.append((status, warning))
    return found


def _warning(name: str, last: float, delay: float, now: float) -> str | None:
    if not last:
        return f"Source {name} has sent nothing. Check its address and token."
    if now - last > SILENT_SECONDS:
        return (
            f"Source {name} has sent nothing for {span(now - last)}. Days without a feed raise no "
            "alerts for silence."
        )
    if delay > BEHIND_SECONDS:
        return (
            f"Source {name} is behind: when it last sent clicks, its newest was {span(delay)} old. "
            "Unless it is sending history, let the platform send larger batches, or more often."
        )
    return None
