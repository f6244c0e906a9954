import asyncio
from contextlib import closing

from earlybell.days import DAY_SECONDS
from earlybell.events import Rejection
from earlybell.privacy.retention import keep_to_retention
from earlybell.settings import Settings
from earlybell.store import tidying
from earlybell.store.engine.database import Database, put
from earlybell.store.intake.rejections import keep_aside
from earlybell.store.intake.remembered import remember
from earlybell.store.schema.core import models, outbox, trainings, withheld
from earlybell.store.schema.site import attempts, credentials
from earlybell.workspace import Workspace
from tests.store.contents import contents

NOW = 1000 * DAY_SECONDS


def test_only_what_has_no_reason_to_stay_goes(place, monkeypatch):
    monkeypatch.setattr(tidying, "REJECTED_BYTES", 3200)
    with closing(Database(place)) as database, database.writing() as connection:
        for number in range(5):
            keep_aside(connection, [Rejection("loud", f"p{number}", "bad", bytes(500))], number + 1)
        keep_aside(connection, [Rejection("quiet", "old", "bad", b"x")], 0)
        put(connection, trainings, [(f"{n}", n, 0, "skipped", "", None) for n in range(105)])
        # The oldest model serves, and those after it were kept back.
        put(connection, models, [(f"{n}", n, None if n else 50, "", b"") for n in range(15)])
        put(
            connection,
            credentials,
            [(h, "session", "t", "", 0, NOW + d) for h, d in (("a", -1), ("b", 1))],
        )
        put(connection, withheld, [("old", 0), ("new", NOW)])
        put(connection, outbox, [("email", "queued", 0)])
        put(connection, attempts, [("email", id_, 0, 0) for id_ in ("queued", "gone")])
        held = ("waiting", "old", 0), ("waiting", "new", NOW), ("mark", "kept", 0)
        for topic, item, at in held:
            remember(connection, {(topic, ""): {("s1", item): ("v", at)}})
        tidying.tidy(connection, NOW)
    left = contents(place)

    def column(table, number=0):
        return {row[number] for row in left[table]}

    assert column("rejections", 3) == {"p2", "p3", "p4", "old"}
    assert column("trainings", 1) == set(range(5, 105))
    assert column("models", 1) == {0, *range(5, 15)}
    assert (column("credentials"), column("withheld")) == ({"b"}, {"new"})
    assert (column("attempts", 1), column("remembered", 3)) == ({"queued"}, {"new", "kept"})


def test_a_server_tidies_with_no_retention_period(tmp_path):
    async def run(workspace):
        job = asyncio.create_task(keep_to_retention(workspace, None))
        while contents(tmp_path)["withheld"]:
            assert not job.done()
            await asyncio.sleep(0.02)
        job.cancel()

    with Workspace(Settings(data=tmp_path)) as workspace:
        with workspace.database.writing() as connection:
            put(connection, withheld, [("old", 0)])
        asyncio.run(run(workspace))


def test_a_key_too_long_for_postgresql_does_not_fail_the_rest(place):
    long = "".join(chr(0x20000 + number * 7919 % 40_000) for number in range(700))
    with closing(Database(place)) as database, database.writing() as connection:
        remember(connection, {("name", ""): {("s1", long[:n]): ("v", 0) for n in (1, 663, 700)}})
    assert {len(row[3]) for row in contents(place)["remembered"]} == {1, 663}
