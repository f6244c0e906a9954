"""Gets an OAuth 2 access token for earlybell itself, from an identity provider."""

from typing import Literal, NamedTuple

from pydantic import SecretStr

from earlybell.errors import EarlybellError


class NoTokenError(EarlybellError):
    """The identity provider is down, or refused."""


class Token(NamedTuple):
    text: str
    seconds: float | None  # How long it lasts, if the provider says.


class Client(NamedTuple):
    purpose: str  # For messages.
    token_url: str
    id: str | None
    secret: SecretStr
    method: Literal["client_secret_basic", "client_secret_post"]
    timeout_seconds: float

    def token(self, scope: str | None, refresh_token: SecretStr | None = None) -> Token:
        # These are slow to import, and every worker imports this module.
        import httpx2
        from authlib.common.errors import AuthlibBaseError
        from authlib.integrations.httpx_client import OAuth2Client

        failed = f"{httpx2.URL(self.token_url).host} gave no OAuth token for {self.purpose}"
        try:
            with OAuth2Client(
                self.id,
                self.secret.get_secret_value(),
                token_endpoint_auth_method=self.method,
                timeout=self.timeout_seconds,
            ) as client:
                if refresh_token:
                    given = client.refresh_token(self.token_url, refresh_token.get_secret_value())
                else:
                    given = client.fetch_token(
                        self.token_url, grant_type="client_credentials", scope=scope
                    )
            seconds = given.get("expires_in")
            return Token(str(given["access_token"]), None if seconds is None else float(seconds))
        except (AuthlibBaseError, httpx2.HTTPError) as error:
            raise NoTokenError(f"{failed}: {error}") from None
        except (ValueError, KeyError, TypeError):
            raise NoTokenError(f"{failed}: it answered with something else.") from None
