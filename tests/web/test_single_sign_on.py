"""Single sign-on, against a provider that can be made to misbehave and against a real Keycloak."""

import html
import re

import pytest
from starlette.responses import HTMLResponse, JSONResponse

from earlybell.store.engine.database import put
from earlybell.store.people.accounts import disable_account
from earlybell.store.schema.people import course_tutors
from scripts.local_kafka import free_port
from scripts.local_keycloak import keycloak
from tests.programs import require_programs
from tests.web.provider import CLIENT, SECRET, Provider, new_key
from tests.web.school import ADMIN, ART_TUTOR, BIO, BIO_TUTOR, MENTOR, PASSWORD, Served, listening
from tests.web.test_signin import is_in, sign_in

DISCOVERY = "/.well-known/openid-configuration"


@pytest.fixture
def provider():
    provider = Provider()
    with listening(provider) as provider.url:
        yield provider


def with_provider(database, issuer, **settings):
    client = {"oidc_client_id": CLIENT, "oidc_client_secret": SECRET}
    return Served(database, oidc_issuer=issuer, **client, **settings).running()


def callback(visitor, provider, **claims):
    """Where the provider sends the browser once this person has signed in there."""
    provider.claims = claims
    authorize = visitor.get("/login/sso", params={"next": "/campus"}).headers["location"]
    return visitor.get(authorize).headers["location"]


def test_single_sign_on_admits_a_tutor_whom_the_roster_names(database, provider):
    with database.writing() as connection:
        put(connection, course_tutors, [(BIO, "new@example.org")], replace=False)
    with with_provider(database, provider.url) as served:
        visitor, stranger = served.nobody(), served.nobody()
        back = callback(visitor, provider, email="New@example.org", name="Dr New")
        assert stranger.get(back).status_code == 401 and not is_in(stranger)
        assert visitor.get(back).headers["location"] == "/campus"
        page = visitor.text("/campus")
        assert "Dr New" in page and "Biology" in page and "Drawing" not in page


def test_single_sign_on_turns_away_everyone_else(database, provider):
    with database.writing() as connection:
        disable_account(connection, ART_TUTOR)
    with with_provider(database, provider.url) as served:
        first = served.nobody()
        first.get(callback(first, provider, sub="bio", email=BIO_TUTOR))
        assert is_in(first)
        for claims, why in (
            ({"email": "student@example.org"}, "not a tutor"),
            ({"email": ART_TUTOR}, "not a tutor"),
            ({"email": ADMIN, "email_verified": False}, "not verified"),
            ({"email": BIO_TUTOR}, "someone else"),
            ({"name": "No address"}, "oidc_claim"),
        ):
            visitor = served.nobody()
            answer = visitor.get(callback(visitor, provider, **claims))
            assert answer.status_code == 403 and why in answer.text
            assert not is_in(visitor)


def test_an_id_token_that_is_not_the_providers_for_this_sign_in_is_refused(database, provider):
    with with_provider(database, provider.url) as served:
        for wrong in {"aud": "another"}, {"iss": "another"}, {"nonce": "old"}, {"exp": 1}, {}:
            provider.signing = provider.published if wrong else new_key()
            visitor = served.nobody()
            assert visitor.get(callback(visitor, provider, email=ADMIN, **wrong)).status_code == 401
            assert not is_in(visitor)


def test_a_provider_that_is_down_is_named_and_passwords_still_work(database):
    with with_provider(database, f"http://127.0.0.1:{free_port()}") as served:
        assert "provider is not answering" in served.nobody().get("/login/sso").text
        assert sign_in(served.nobody()).status_code == 303


def test_userinfo_gives_the_claim_that_the_id_token_lacks(database, provider):
    with with_provider(database, provider.url) as served:
        for told, status in (
            ({"sub": "someone else", "email": BIO_TUTOR}, 401),
            ({"sub": "someone", "email": BIO_TUTOR, "email_verified": False}, 403),
            ({"sub": "someone", "email": BIO_TUTOR}, 303),
        ):
            provider.userinfo, visitor = told, served.nobody()
            assert visitor.get(callback(visitor, provider)).status_code == status
            assert is_in(visitor) == (status == 303)


def test_entras_email_counts_only_if_it_is_verified_or_already_tied_to_the_person(
    database, provider
):
    entra = {"tid": "a-tenant", "oid": "a-user", "email": ADMIN}
    with with_provider(database, provider.url) as served:
        for more, is_admitted in (
            ({}, False),
            ({"xms_edov": False}, False),
            ({"xms_edov": True}, True),
            ({}, True),
            ({"sub": "a guest"}, False),
        ):
            visitor = served.nobody()
            answer = visitor.get(callback(visitor, provider, **entra, **more))
            assert is_in(visitor) == is_admitted == ("xms_edov" not in answer.text)
    with with_provider(database, provider.url, oidc_claim="upn") as served:
        visitor = served.nobody()
        visitor.get(callback(visitor, provider, **entra, upn=BIO_TUTOR))
        assert BIO_TUTOR in visitor.text("/account")


def test_a_providers_maintenance_page_is_explained_and_not_remembered(database, provider):
    provider.userinfo["email"] = BIO_TUTOR
    with with_provider(database, provider.url) as served:
        for path in DISCOVERY, "/token", "/keys", "/userinfo":
            for instead in HTMLResponse("<h1>Back soon</h1>"), JSONResponse(["down"]):
                provider.broken, visitor = {path: instead}, served.nobody(follow_redirects=True)
                answer = visitor.get("/login/sso")
                assert answer.status_code in (401, 502) and "Try again" in answer.text, path
                assert not is_in(served.nobody(cookies=visitor.cookies))
        provider.broken = {}
        assert visitor.get("/login/sso").url.path == "/inbox"


def test_a_sign_in_that_begins_at_another_host_name_ends_at_the_sites(database, provider):
    provider.claims = {"email": BIO_TUTOR}
    with with_provider(database, provider.url) as served:
        home = served.url.replace("127.0.0.1", "localhost")
        served.site.settings = served.site.settings.model_copy(update={"site_url": home})
        answer = served.nobody(follow_redirects=True).get("/login/sso", params={"next": "/campus"})
        assert answer.url == f"{home}/campus" and "Biology" in answer.text


def keycloak_realm():
    client = {"secret": SECRET, "redirectUris": ["http://127.0.0.1/login/sso/callback"]}
    only_at_userinfo = {
        "name": "work_mail",
        "protocol": "openid-connect",
        "protocolMapper": "oidc-usermodel-property-mapper",
        "config": {
            "user.attribute": "email",
            "claim.name": "work_mail",
            "id.token.claim": "false",
            "userinfo.token.claim": "true",
        },
    }
    return {
        "realm": "school",
        "enabled": True,
        "clients": [
            client | {"clientId": CLIENT},
            client | {"clientId": "terse", "protocolMappers": [only_at_userinfo]},
        ],
        "users": [
            {
                "username": address.partition("@")[0],
                "email": address,
                "emailVerified": address != ART_TUTOR,
                "firstName": "Kay",
                "lastName": "Cloak",
                "enabled": True,
                "credentials": [{"type": "password", "value": PASSWORD}],
            }
            for address in (BIO_TUTOR, ART_TUTOR, MENTOR, "student@example.org")
        ],
    }


def through_keycloak(served, username):
    visitor = served.nobody(follow_redirects=True)
    form = visitor.get("/login/sso", params={"next": "/account"})
    action = html.unescape(re.search(r'action="([^"]+)"', form.text)[1])
    for cookie in visitor.cookies.jar:
        cookie.secure = False  # A browser counts loopback as secure.
    return visitor.post(action, data={"username": username, "password": PASSWORD})


@pytest.mark.parametrize("store_kind", ["sqlite"])
def test_a_real_keycloak_signs_in_tutors_and_nobody_else(database, tmp_path):
    """One test, so that Keycloak starts once however the tests are shared out."""
    require_programs("java", "mvn")
    with keycloak(tmp_path, keycloak_realm()) as issuer:
        with with_provider(database, issuer) as served:
            page = through_keycloak(served, "bio")
            assert page.url.path == "/account" and BIO_TUTOR in page.text
            assert "Kay Cloak" in page.text
            assert "not verified" in through_keycloak(served, "art").text
            assert "not a tutor" in through_keycloak(served, "student").text
        terse = {"oidc_client_id": "terse", "oidc_client_secret": SECRET, "oidc_claim": "work_mail"}
        with Served(database, oidc_issuer=issuer, **terse).running() as served:
            assert MENTOR in through_keycloak(served, "mentor").text
