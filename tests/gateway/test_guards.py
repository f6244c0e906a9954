"""Tokens, limits, and a log that is down or full."""

import json
import random
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from earlybell.store.intake.sources import add_source, revoke_source, source_with
from earlybell.web.gateway import routes, tokens
from earlybell.web.gateway.bodies import MAX_ITEMS
from tests.intake.samples import live_event, statement
from tests.programs import eventually

STATEMENTS = "/xapi/statements"
CLICK = {"type": "activity", "time": "2025-09-15T10:00:00Z", "course": "BIO", "student": "s1"}


@pytest.mark.parametrize("path", [STATEMENTS, "/caliper", "/canvas", "/events"])
def test_nothing_is_accepted_without_a_token(gateway, path):
    for header in "", "Bearer", "Bearer eb_wrong", "Basic !!!", "Basic Og==", gateway.token:
        reply = gateway.post(path, json=statement(), headers={"Authorization": header})
        assert reply.status_code == 401 and "WWW-Authenticate" in reply.headers
    assert gateway.school.log.messages == [[]]


def test_basic_authentication_a_prefix_and_revoking(gateway):
    with gateway.school.database.writing() as connection:
        token = add_source(connection, "second", "m-", 0)

    def post():
        return gateway.post(STATEMENTS, json=statement(), auth=("anyone", token)).status_code

    assert (post(), gateway.school.activity()) == (200, {"m-5": 1})
    with gateway.school.database.writing() as connection:
        revoke_source(connection, "second", 1)
    eventually(lambda: post() == 401)
    assert gateway.post(STATEMENTS, json=[]).status_code == 200


def test_our_own_events_are_answered_one_by_one_and_cannot_erase(gateway):
    lines = CLICK, CLICK | {"count": -1}, CLICK | {"type": "clear"}, CLICK | {"student": "s2"}
    answer = gateway.post("/events", content="\n".join(map(json.dumps, lines))).json()
    assert (answer["accepted"], list(answer["reasons"])) == (2, ["events:2", "events:3"])
    assert gateway.post("/events", json=[CLICK]).json()["accepted"] == 1
    assert gateway.school.activity() == {"s1": 1, "s2": 1}


def test_limits_of_size_nesting_and_number(open_gateway):
    gateway = open_gateway(gateway_body_mb=1)
    large = b" " * (1 << 20) + b"[]"
    for content, status in [
        (large, 413),
        (iter([large]), 413),
        (b"[" * 100_000, 400),
        (b"[" + b"0," * MAX_ITEMS + b"0]", 413),
        (b"\xff\xfe", 400),
        (b"", 400),
    ]:
        assert gateway.post(STATEMENTS, content=content).status_code == status
    assert gateway.post("/events", json=[], headers={"Content-Encoding": "gzip"}).status_code == 415
    assert gateway.school.log.messages == [[]]


def test_a_source_that_is_too_fast_is_told_to_wait(open_gateway):
    gateway = open_gateway(gateway_rate=1)
    replies = [gateway.post(STATEMENTS, json=[]) for _ in range(20)]
    refused = [each for each in replies if each.status_code == 429]
    assert replies[0].status_code == 200 and refused[0].headers["Retry-After"] == "1"


def test_a_failed_write_is_a_503_and_its_retry_loses_nothing(gateway, monkeypatch):
    school = gateway.school
    school.ingest(school.save("roster.csv", "course,student", "12,S1"))
    click = live_event("asset_accessed", {"asset_type": "attachment"}, user_sis_id="S1")

    def fail(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(school.log, "append", fail)
        reply = gateway.post("/canvas", json=click)
    assert (reply.status_code, reply.headers["Retry-After"]) == (503, "10")
    assert gateway.post("/canvas", json=click).status_code == 200
    assert school.activity() == {"S1": 1}, "the alias was not taken for published"


def test_success_waits_for_the_log(open_gateway, monkeypatch):
    gateway, released = open_gateway(gateway_wait_seconds=0.05), threading.Event()
    monkeypatch.setattr(gateway.school.log, "append", lambda *_: released.wait())
    try:
        assert [gateway.post("/events", json=CLICK).status_code for _ in range(2)] == [503, 503]
    finally:
        released.set()


def test_a_full_journal_is_a_503(open_gateway):
    gateway = open_gateway(gateway_backlog_mb=1)
    journal = gateway.school.journal
    assert gateway.post("/events", json=CLICK).status_code == 200
    journal.append("lms", [("BIO", random.Random(0).randbytes(2 << 20))])
    journal.scrub()
    assert gateway.post("/events", json=CLICK).status_code == 503
    journal.trim(journal.end())
    journal.scrub()
    assert gateway.post("/events", json=CLICK).status_code == 200


def test_a_slow_log_holds_only_so_many_requests_and_bytes(open_gateway, monkeypatch):
    gateway, released = open_gateway(gateway_body_mb=1, gateway_wait_seconds=200), threading.Event()
    monkeypatch.setattr(gateway.school.log, "append", lambda *_: released.wait())
    large = json.dumps(CLICK).ljust(1 << 20)

    def held():
        return gateway.metrics.get_sample_value("earlybell_gateway_held_bytes")

    with ThreadPoolExecutor(4) as threads:
        try:
            waiting = [threads.submit(gateway.post, "/events", content=large) for _ in range(4)]
            eventually(lambda: held() == 4 << 20)
            assert "Too much" in gateway.post("/events", json=CLICK).text
            monkeypatch.setattr(routes, "REQUESTS_AT_ONCE", 4)
            assert "Too many" in gateway.post("/events").text
        finally:
            released.set()
    assert [each.result().status_code for each in waiting] == [200] * 4 and held() == 0
    answered = "earlybell_gateway_requests_total"
    assert gateway.metrics.get_sample_value(answered, {"status": "503"}) == 2


def test_a_store_that_hangs_is_a_503_and_is_asked_once(open_gateway, monkeypatch):
    gateway, released, asked = open_gateway(gateway_wait_seconds=0.05), threading.Event(), []

    def hang(connection, token):
        asked.append(token)
        released.wait()
        return source_with(connection, token)

    monkeypatch.setattr(tokens, "source_with", hang)
    try:
        assert [gateway.post("/events", json=[]).status_code for _ in range(3)] == [503] * 3
        assert eventually(lambda: asked) == [gateway.token]
    finally:
        released.set()
    eventually(lambda: gateway.post("/events", json=[]).is_success)
