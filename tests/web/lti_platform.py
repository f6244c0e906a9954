"""A stand-in for Moodle or Canvas as an LTI platform, on loopback."""

import html
import re
from urllib.parse import urlencode

import httpx2
from joserfc import jwt
from joserfc.jwk import KeySet
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse
from starlette.routing import Route

from tests.web.provider import new_key

LTI = "https://purl.imsglobal.org/spec/lti/claim/"
NAMES_AND_ROLES = "https://purl.imsglobal.org/spec/lti-nrps/claim/namesroleservice"
TOOL = "https://purl.imsglobal.org/spec/lti-tool-configuration"
INSTRUCTOR, LEARNER = (
    f"http://purl.imsglobal.org/vocab/lis/v2/membership#{role}"
    for role in ("Instructor", "Learner")
)
CLIENT, KEY = "client-1", new_key()


def member(id_, role="Learner", **more):
    return {"user_id": id_, "roles": [role], "status": "Active", **more}


class StandIn:
    """Whoever comes is launched with `claims`."""

    def __init__(self, served, kind="moodle"):
        self.served, self.kind, self.url = served, kind, None
        self.claims, self.members, self.tool, self.signing = {}, [], None, KEY
        self.page_size, self.failing_from, self.next_host, self.said = 1000, None, None, {}
        self.asked = []
        paths = {
            self._authorize: ("/mod/lti/auth.php", "/api/lti/authorize_redirect"),
            self._token: ("/mod/lti/token.php", "/login/oauth2/token"),
            self._keys: ("/mod/lti/certs.php", "/api/lti/security/jwks"),
            self._configuration: ("/configuration",),
            self._register: ("/register",),
            self._members: ("/members",),
            self._course: ("/course",),
        }
        self._routes = Starlette(
            routes=[
                Route(path, answer, methods=["GET", "POST"])
                for answer, own in paths.items()
                for path in own
            ]
        )

    async def __call__(self, scope, receive, send):
        self.asked.append(scope["path"])
        await self._routes(scope, receive, send)

    @property
    def issuer(self):
        return "https://canvas.instructure.com" if self.kind == "canvas" else self.url

    @property
    def login(self):
        return {"iss": self.issuer, "client_id": CLIENT, "login_hint": "1", "lti_message_hint": "h"}

    def as_person(self, sub, course, role=INSTRUCTOR, custom=None, **claims):
        self.claims = {
            "sub": sub,
            f"{LTI}context": {"id": course, "title": f"Course {course}"},
            f"{LTI}roles": [role],
            f"{LTI}custom": custom or {},
        } | claims

    def token_for(self, visitor):
        """The fields that the browser is given to post, after the steps before that."""
        page = visitor.post("/lti/login", data=self.login).text
        begin = html.unescape(re.search(r'id="begin"[^>]*href="([^"]+)"', page)[1])
        return _fields(visitor.get(begin, follow_redirects=True).text)

    def launch(self, *person, visitor=None, **claims):
        """Returns the browser, and the page on which it lands."""
        self.as_person(*person, **claims)
        visitor = visitor or self.served.nobody()
        posted_on = httpx2.post(f"{self.served.url}/lti/launch", data=self.token_for(visitor))
        assert "set-cookie" not in posted_on.headers
        fields = _fields(posted_on.text)
        return visitor, visitor.post("/lti/enter", data=fields, follow_redirects=True)

    def _course(self, _):
        return HTMLResponse(f'<iframe src="{self.served.url}/lti/login?{urlencode(self.login)}">')

    def _keys(self, _):
        return JSONResponse(KeySet([KEY]).as_dict(False))

    def _configuration(self, _):
        product = {"product_family_code": self.kind}
        usual = {
            "issuer": self.issuer,
            "authorization_endpoint": f"{self.url}/mod/lti/auth.php",
            "token_endpoint": f"{self.url}/mod/lti/token.php",
            "jwks_uri": f"{self.url}/mod/lti/certs.php",
            "registration_endpoint": f"{self.url}/register",
            "https://purl.imsglobal.org/spec/lti-platform-configuration": product,
        }
        return JSONResponse(usual | self.said)

    async def _register(self, request):
        if self.tool or request.headers.get("authorization") != "Bearer once":
            return PlainTextResponse("token_already_used", 401)
        self.tool = await request.json()
        return JSONResponse(self.tool | {"client_id": CLIENT, TOOL: {"deployment_id": "1"}})

    def _authorize(self, request):
        asked, now = request.query_params, int(self.served.now)
        assert (asked["client_id"], asked["lti_message_hint"]) == (CLIENT, "h")
        usual = {
            "iss": self.issuer,
            "aud": CLIENT,
            "iat": now,
            "exp": now + 60,
            "nonce": asked["nonce"],
            f"{LTI}version": "1.3.0",
            f"{LTI}message_type": "LtiResourceLinkRequest",
            f"{LTI}deployment_id": "1",
            f"{LTI}resource_link": {"id": "link"},
            NAMES_AND_ROLES: {"context_memberships_url": f"{self.url}/members"},
        }
        token = jwt.encode({"alg": "RS256", "kid": "one"}, usual | self.claims, self.signing)
        return HTMLResponse(
            f'<form method="post" action="{asked["redirect_uri"]}">'
            f'<input name="id_token" value="{token}"><input name="state" value="{asked["state"]}">'
            "</form><script>document.forms[0].submit()</script>"
        )

    async def _token(self, request):
        form = await request.form()
        async with httpx2.AsyncClient(verify=False) as client:
            keys = KeySet.import_key_set((await client.get(f"{self.served.url}/lti/jwks")).json())
        proof = jwt.decode(form["client_assertion"], keys).claims
        assert (proof["iss"], proof["sub"], proof["aud"]) == (CLIENT, CLIENT, str(request.url))
        assert form["scope"].endswith("contextmembership.readonly")
        # Moodle labels it as HTML.
        return JSONResponse({"access_token": "ok", "token_type": "Bearer"}, media_type="text/html")

    def _members(self, request):
        assert request.headers["authorization"] == "Bearer ok"
        assert ("rlid" in request.query_params) == (self.kind == "canvas")
        first = int(request.query_params.get("from", 0))
        if self.failing_from is not None and first >= self.failing_from:
            return PlainTextResponse("", 503)
        end = first + self.page_size
        following = request.url.include_query_params(**{"from": end})
        following = following.replace(hostname=self.next_host or following.hostname)
        more = {"Link": f'<{following}>; rel="next"'} if self.members[end:] else {}
        return JSONResponse({"members": self.members[first:end]}, headers=more)


def _fields(page):
    found = re.findall(r'name="(\w+)" value="([^"]*)"', page)
    return {name: html.unescape(value) for name, value in found}
