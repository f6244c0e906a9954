"""A local OpenID Connect provider: discovery, the code flow with PKCE, and signed ID tokens."""

import secrets
import time
from base64 import b64encode, urlsafe_b64encode
from hashlib import sha256
from urllib.parse import urlencode

from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey
from starlette.applications import Starlette
from starlette.responses import JSONResponse, RedirectResponse
from starlette.routing import Route

CLIENT, SECRET = "earlybell", "only-for-tests"


def new_key():
    return RSAKey.generate_key(2048, {"kid": "one"})


class Provider:
    """Whoever comes is signed in with `claims`."""

    def __init__(self):
        self.url, self.claims, self._grants = None, {}, {}
        self.userinfo = {"sub": "someone"}
        self.broken = {}  # By path, what it answers with instead.
        self.published = self.signing = new_key()
        self._routes = Starlette(
            routes=[
                Route("/.well-known/openid-configuration", self._discover),
                Route("/keys", lambda _: JSONResponse(KeySet([self.published]).as_dict(False))),
                Route("/authorize", self._authorize),
                Route("/token", self._token, methods=["POST"]),
                Route("/userinfo", lambda _: JSONResponse(self.userinfo)),
            ]
        )

    async def __call__(self, scope, receive, send):
        await self.broken.get(scope["path"], self._routes)(scope, receive, send)

    def _discover(self, _):
        return JSONResponse(
            {
                "issuer": self.url,
                "authorization_endpoint": f"{self.url}/authorize",
                "token_endpoint": f"{self.url}/token",
                "userinfo_endpoint": f"{self.url}/userinfo",
                "jwks_uri": f"{self.url}/keys",
                "id_token_signing_alg_values_supported": ["RS256"],
            }
        )

    def _authorize(self, request):
        asked, code = request.query_params, secrets.token_urlsafe()
        self._grants[code] = asked, self.claims
        back = urlencode({"code": code, "state": asked["state"]})
        return RedirectResponse(f"{asked['redirect_uri']}?{back}", 302)

    async def _token(self, request):
        form = await request.form()
        asked, claims = self._grants.pop(form["code"])
        proof = urlsafe_b64encode(sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
        client = b64encode(f"{CLIENT}:{SECRET}".encode()).decode()
        shown = proof.decode(), form["redirect_uri"], request.headers["authorization"]
        if shown != (asked["code_challenge"], asked["redirect_uri"], f"Basic {client}"):
            return JSONResponse({"error": "invalid_grant"}, 400)
        now = int(time.time())
        usual = {"iss": self.url, "aud": CLIENT, "iat": now, "exp": now + 60, "sub": "someone"}
        identity = usual | {"nonce": asked["nonce"]} | claims
        signed = jwt.encode({"alg": "RS256", "kid": "one"}, identity, self.signing)
        return JSONResponse({"access_token": "unused", "token_type": "Bearer", "id_token": signed})
