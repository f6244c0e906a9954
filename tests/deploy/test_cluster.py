"""Two workers, two gateways and two sites that share no disk, watched by a real Prometheus."""

import json
import re
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import httpx2
import pytest
from pydantic import SecretStr

from earlybell.days import DAY_SECONDS, Days
from earlybell.events import encoder
from earlybell.intake.status import read_status
from earlybell.models.card import STARTER_FILE, read_card
from earlybell.producers.simulator import Campus
from earlybell.store.cases import listings
from earlybell.store.engine.database import Database, put
from earlybell.store.intake.sources import add_source
from earlybell.store.models import Registry
from earlybell.store.people.accounts import add_account
from earlybell.store.people.credentials import Kind, issue
from earlybell.store.schema.core import set_aside
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.store.state.records import SetAside
from earlybell.store.workers import PERIODS, totals_in
from tests.deploy.cluster import Cluster, get
from tests.deploy.files import DASHBOARDS, RULES
from tests.outreach.receivers import Mailbox, Receiver
from tests.programs import eventually
from tests.web.school import PASSWORD, Visitor

PLANTED = "planted"  # In each id, name and address that must not reach a log or a metric.
ADMIN, STUDENT = f"{PLANTED}.head@school.example", f"{PLANTED}-7001"
DAYS = Days("Europe/London")


@pytest.mark.timeout(900)
def test_a_cluster_from_its_first_start_to_its_last_stop(tmp_path):
    """One story, since starting it all is most of the cost."""
    (drop := tmp_path / "drop").mkdir()
    with Cluster() as cluster, Receiver() as receiver, Mailbox().running() as mailbox:
        mailbox.refused.add(ADMIN)
        secrets = {f"EARLYBELL_{name.upper()}": str(v) for name, v in mailbox.settings.items()}
        secrets["EARLYBELL_WEBHOOKS"] = json.dumps({"records": receiver.webhook})
        dropping = {"EARLYBELL_DROP_FOLDER": str(drop), "EARLYBELL_DROP_QUIET_SECONDS": "0.5"}
        cluster.start(tmp_path, secrets, dropping | {"EARLYBELL_GATEWAY_WAIT_SECONDS": "120"})
        database = cluster.enter_context(closing(Database(SecretStr(cluster.database))))
        with database.writing() as connection:
            token = add_source(connection, "lms", "", time.time())
        platform = cluster.enter_context(httpx2.Client(auth=("", token), timeout=200))
        eventually(lambda: len(cluster.query('earlybell_source_revoked{source="lms"}')) == 6)

        tutor = a_link_and_a_session_hold_on_either_site(cluster, database)
        a_drop_is_taken_once(cluster, database, drop)
        either_gateway_takes_good_and_bad_input(cluster, platform, drop)
        each_alert_is_sent_once(database, receiver, tutor)
        either_site_charts_both_workers(cluster, database, tutor)
        every_query_has_data_and_an_alarm_is_routed(cluster, database)
        a_frozen_broker_leaves_the_pages_up_and_loses_no_request(cluster, platform, tutor)
        a_store_outage_restarts_nothing(cluster, platform, database)
        all_stop_cleanly_having_named_nobody(cluster, token)
        the_same_two_workers_are_shown_as_stopped(database)
        assert set(Counter(head["webhook-id"] for _, head in receiver.taken).values()) == {1}


def click(**fields):
    now = datetime.now(UTC).isoformat()
    return {"type": "activity", "time": now, "course": "BIO", "student": STUDENT, **fields}


def results(database, source):
    tallies = Checkpoints(database).tallies().items()
    return {result: events for (own, result), (events, _) in tallies if own == source and events}


def a_link_and_a_session_hold_on_either_site(cluster, database):
    first, second = cluster.roles["site"]
    assert "accounts add LOGIN --admin" in first.log()
    with database.writing() as connection:
        add_account(connection, ADMIN, f"Dr {PLANTED}", admin=True)
        key = issue(connection, Kind.INVITATION, ADMIN, time.time(), DAY_SECONDS)
    tutor = cluster.enter_context(Visitor(first.url))
    assert tutor.submit("/login", login=ADMIN, password=PLANTED).status_code == 401
    assert tutor.submit(f"{second.url}/welcome", key=key, password=PASSWORD).is_redirect
    assert tutor.get("/welcome", params={"key": key}).status_code == 410
    for site in first, second:
        assert "All workers together" in tutor.words(f"{site.url}/system")
    return tutor


def a_drop_is_taken_once(cluster, database, drop):
    start = datetime.now(DAYS.zone).date() - timedelta(38)
    days = Campus(start, DAYS, courses=6, enrolments=240, failing=0.4).events(last=37)
    events = [event for day in days for event in day]
    (drop / "term.part").write_bytes(encoder.encode_lines(events))
    (drop / "term.part").rename(drop / "term.jsonl")
    eventually(lambda: results(database, "file") == {"applied": len(events)})
    eventually(lambda: "Took" in "".join(each.log() for each in cluster.roles["gateway"]))
    assert sum(each.log().count("Took") for each in cluster.roles["gateway"]) == 1


def either_gateway_takes_good_and_bad_input(cluster, platform, drop):
    (drop / f"{PLANTED}.csv").write_text(f"{STUDENT},Zoë {PLANTED}\n1,2\n")
    for gateway in cluster.roles["gateway"]:
        items = [click(), click(time=PLANTED), click(type=PLANTED), click(count=PLANTED)]
        assert platform.post(f"{gateway.url}/events", json=items).json()["accepted"] == 1
        actor = {"name": PLANTED, "mbox": f"mailto:{ADMIN}"}
        platform.post(f"{gateway.url}/xapi/statements", json={"actor": actor, "id": PLANTED})
        assert platform.post(f"{gateway.url}/caliper", content=f"{{{STUDENT}").status_code == 400
        assert httpx2.post(f"{gateway.url}/canvas?token={PLANTED}").status_code == 401
    eventually(lambda: cluster.query("max(earlybell_drop_files_refused)") == [1])


def each_alert_is_sent_once(database, receiver, tutor):
    def all_are_sent():
        with database.reading() as connection:
            alerts = [each for each in listings.alerts(connection, DAYS) if not each["closed"]]
        sent = {head["webhook-id"] for _, head in receiver.taken}
        return len(alerts) > 5 and {each["id"] for each in alerts} <= sent

    eventually(all_are_sent)
    page = re.search(r'href="(/student\?[^"]+)"', tutor.text("/inbox"))[1].replace("&amp;", "&")
    assert "The middle half of the class" in tutor.words(page)


def either_site_charts_both_workers(cluster, database, tutor):
    def all_are_counted():
        with database.reading() as connection:
            totals = totals_in(connection, PERIODS["hour"], time.time())
        stored = sum(sum(results(database, source).values()) for source in ("file", "lms"))
        busy = {worker for _, worker, own in totals if own.events and "score" in own.latencies}
        return len(busy) == 2 and round(sum(own.events for *_, own in totals)) == stored

    eventually(all_are_counted)
    ports = {each.address.split(":")[1] for each in cluster.roles["worker"]}
    for site in cluster.roles["site"]:
        page = tutor.words(f"{site.url}/system")
        listed = dict(re.findall(r":(\d+) starter\S* Running \d+ \w+ ago (\d+)", page))
        assert listed.keys() == ports and "0" not in listed.values()
        assert "no worker:" not in page
        assert re.search(r"99% are scored within \d", page)


def the_same_two_workers_are_shown_as_stopped(database):
    assert [each.state for each in read_status(database, time.time()).workers] == ["stopped"] * 2


def every_query_has_data_and_an_alarm_is_routed(cluster, database):
    registry, model = Registry(database), STARTER_FILE.read_bytes()
    registry.add(version := read_card(model).version, model, "", time.time() - 500 * DAY_SECONDS)
    registry.promote(version, time.time())
    with database.writing() as connection:
        put(connection, set_aside, [SetAside("BROKEN", "1", time.time(), "It is damaged.")])
    queries = {
        target["expr"].replace("$__rate_interval", "10m")
        for dashboard in DASHBOARDS.values()
        for panel in dashboard["panels"]
        for target in panel["targets"]
    }
    # A rule has no data while all is well, but each series that it reads must.
    selector = r"\b(?:up|earlybell_\w+|process_\w+)\b(?:{[^}]*})?"
    queries |= {each for rule in RULES for each in re.findall(selector, rule["expr"])}

    def all_have_data():
        queries.difference_update(list(filter(cluster.query, queries)))
        return not queries

    try:
        eventually(all_have_data)
    finally:
        assert not queries

    def routed():
        alerts = get(f"{cluster.alertmanager}/api/v2/alerts").json()
        return {each["labels"]["alertname"]: each["receivers"][0]["name"] for each in alerts}

    eventually(lambda: routed().get("EarlybellModelStale") == "tickets")
    with database.writing() as connection:
        connection.execute(set_aside.delete())
    assert cluster.query("sum(earlybell_check_failing) + count(up == 1)") == [6]


def a_frozen_broker_leaves_the_pages_up_and_loses_no_request(cluster, platform, tutor):
    leaving = cluster.roles["gateway"].pop()
    cluster.broker.process.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor() as threads:
        try:
            waiting = threads.submit(platform.post, f"{leaving.url}/events", json=click())
            for each in leaving, *cluster.roles["worker"]:
                eventually(lambda each=each: each.probe(cluster.readiness)[:2] == (503, "broker"))
                assert each.probe(cluster.liveness) == (200,)
            assert cluster.roles["site"][0].probe(cluster.readiness) == (200,)
            assert tutor.get("/inbox").is_success and not waiting.done()
            leaving.running.terminate()
            eventually(lambda: get(leaving.url + cluster.liveness) is None)
        finally:
            cluster.broker.process.send_signal(signal.SIGCONT)
        assert waiting.result().json()["accepted"] == 1
    assert leaving.running.wait() == 0


def a_store_outage_restarts_nothing(cluster, platform, database):
    running = [process for both in cluster.roles.values() for process in both]
    events = f"{cluster.roles['gateway'][0].url}/events"
    cluster.postgres.stop()
    try:
        for each in running:
            eventually(lambda each=each: each.probe(cluster.readiness)[:2] == (503, "store"))
            assert each.probe(cluster.liveness) == (200,)
        assert not running[0].passes_the_images_check()
        assert platform.post(events, json=click()).headers["Retry-After"]
    finally:
        cluster.postgres.start()
    cluster.wait_until_ready(running)
    eventually(running[0].passes_the_images_check)
    platform.post(events, json=click()).raise_for_status()
    database.close()  # Its connections were cut.
    eventually(lambda: results(database, "lms") == {"applied": 4})


def all_stop_cleanly_having_named_nobody(cluster, token):
    metrics = [get(f"{both[0].url}/metrics").text for both in cluster.roles.values()]
    for each in cluster.processes:
        each.running.terminate()
    assert [each.running.wait() for each in cluster.processes] == [0] * 6
    logs = "".join(each.log() for each in cluster.processes)
    assert all(json.loads(line)["level"] != "CRITICAL" for line in logs.splitlines())
    assert "Some alerts to email wait" in logs and "drop folder were not loaded" in logs
    for private in PLANTED, token, cluster.postgres.password, "/welcome":
        assert private not in "".join([logs, *metrics])
