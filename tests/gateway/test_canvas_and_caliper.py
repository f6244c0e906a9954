import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from joserfc import jwt
from joserfc.jwk import KeySet, OctKey, RSAKey

from earlybell.web.gateway import signatures
from tests.intake.samples import live_event


def click(number=1):
    return live_event("asset_accessed", {"asset_type": "attachment", "asset_id": str(number)})


@pytest.fixture
def key_server():
    """Publishes `server.keys`, as Canvas does. With none, it fails."""

    class Keys(BaseHTTPRequestHandler):
        def do_GET(self):
            server.fetches += 1
            self.send_response(200 if server.keys else 500)
            self.end_headers()
            if server.keys:
                self.wfile.write(json.dumps(KeySet(server.keys).as_dict(private=False)).encode())

    with HTTPServer(("127.0.0.1", 0), Keys) as server:
        server.keys, server.fetches = [], 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_signed_events_through_a_change_of_keys(open_gateway, key_server, monkeypatch):
    url = f"http://127.0.0.1:{key_server.server_port}/jwks"
    gateway = open_gateway(canvas_keys_url=url, canvas_require_signature=True)
    old, new, forged = (RSAKey.generate_key(2048, {"kid": kid}) for kid in ("old", "new", "new"))

    def post(key, number=0, algorithm="RS256"):
        token = jwt.encode({"alg": algorithm, "kid": key.kid}, click(number), key)
        return gateway.post("/canvas", content=token).status_code

    assert (post(old), post(old), key_server.fetches) == (503, 503, 1)
    monkeypatch.setattr(signatures, "FETCH_EVERY_SECONDS", 0)
    key_server.keys = [old]
    assert (post(old, 1), post(old, 2), key_server.fetches, post(new)) == (200, 200, 2, 401)
    key_server.keys = [old, new]
    assert (post(new, 3), post(forged)) == (200, 401)
    assert post(OctKey.generate_key(256, {"kid": "new"}), algorithm="HS256") == 401
    assert gateway.post("/canvas", json=click()).status_code == 401
    assert gateway.post("/canvas", content="eyJ.x").status_code == 401
    assert gateway.school.activity() == {"5": 3}


def test_only_canvas_may_have_its_token_in_the_address(gateway):
    how = {"params": {"token": gateway.token}, "headers": {"Authorization": ""}, "json": click()}
    assert [gateway.post(path, **how).status_code for path in ("/canvas", "/events")] == [200, 401]
    gateway.post("/canvas", **how)
    assert gateway.school.activity() == {"5": 1}


def test_a_submission_waits_in_the_store_for_its_course(gateway):
    school = gateway.school
    work = {"assignment_id": "40", "user_id": "6", "submitted_at": "2025-09-14T08:00:00Z"}
    gateway.post("/canvas", json=live_event("submission_created", work, context_type=None))
    assert (school.activity(), school.status().waiting_submissions) == ({}, 1)
    school.ingest(
        school.save("set.json", live_event("assignment_created", {"assignment_id": "40"}))
    )
    assert (school.activity(), school.status().waiting_submissions) == ({"6": 0}, 0)
    later = live_event("submission_created", work | {"user_id": "7"}, context_type=None)
    gateway.post("/canvas", json=later)
    assert school.activity() == {"6": 0, "7": 0}


def test_caliper_envelopes_singly_and_in_an_array(gateway):
    def envelope(student):
        event = {
            "id": "urn:uuid:1" + student,
            "type": "ViewEvent",
            "action": "Viewed",
            "actor": f"https://example.edu/users/{student}",
            "object": "https://example.edu/page",
            "group": "https://example.edu/bio",
            "eventTime": "2025-09-15T10:00:00.000Z",
        }
        return {
            "sensor": "s",
            "data": [{"id": "https://example.edu/page", "type": "Page"}, event, 3],
        }

    answer = gateway.post("/caliper", json=envelope("a")).json()
    assert (answer["accepted"], answer["rejected"]) == (1, 1)
    assert answer["skipped"] == {"descriptions of things": 1}
    assert gateway.post("/caliper", json=[envelope("a"), envelope("b")]).status_code == 200
    assert gateway.school.activity() == {"a": 1, "b": 1}
