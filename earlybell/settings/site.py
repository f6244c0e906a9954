"""Settings of the tutors' pages, delivery, privacy and monitoring."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, FilePath, HttpUrl, SecretStr, model_validator

MAIL = "email"
# One to which a secret may be sent: HTTPS, or this machine.
PRIVATE_ADDRESS = r"^(https://[^\s/?#@]+|http://(127\.0\.0\.1|localhost)(:\d+)?)([/?]\S*)?$"
DestinationName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,40}$")]


class WebhookSettings(BaseModel, extra="forbid", frozen=True):
    url: HttpUrl
    secret: Annotated[str, Field(pattern=r"^whsec_[A-Za-z0-9+/]{32,}={0,2}$", repr=False)]


class SiteSettings(BaseModel):
    """docs/reference/settings.md leads to the page that explains each one."""

    site_url: str | None = Field(None, pattern=r"^https?://[^\s/?#]+/?$")
    session_hours: float = Field(12, gt=0, le=24 * 30)
    oidc_issuer: str | None = Field(None, pattern=r"^https?://\S+$")
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_claim: str = "email"

    smtp_host: str | None = None
    smtp_port: int = Field(587, ge=1, le=65535)
    smtp_security: Literal["starttls", "tls", "none"] = "starttls"
    smtp_ca_file: FilePath | None = None
    smtp_username: str | None = None
    smtp_password: SecretStr | None = None
    smtp_oauth_token_url: str | None = Field(None, pattern=PRIVATE_ADDRESS)
    smtp_oauth_client_id: str | None = None
    smtp_oauth_client_secret: SecretStr | None = None
    smtp_oauth_scope: str = "https://outlook.office365.com/.default"
    smtp_oauth_refresh_token: SecretStr | None = None
    mail_from: str | None = Field(None, pattern=r"^[^\s@<>,]+@[^\s@<>,]+$")
    mail_digest_hour: int | None = Field(None, ge=0, le=23)
    webhooks: dict[DestinationName, WebhookSettings] = {}
    chats: dict[DestinationName, SecretStr] = {}
    notify_names: bool = False

    overdue_days: int = Field(7, ge=1, le=365)
    retention_days: int | None = Field(None, ge=30)

    log_format: Literal["text", "json"] = "text"
    stuck_seconds: float = Field(60, ge=5)

    @model_validator(mode="after")
    def _site_is_whole(self) -> Self:
        oidc = self.oidc_issuer, self.oidc_client_id, self.oidc_client_secret
        if any(oidc) and not all(oidc):
            raise ValueError("oidc_issuer, oidc_client_id and oidc_client_secret go together")
        if bool(self.smtp_host) != bool(self.mail_from):
            raise ValueError("smtp_host and mail_from go together")
        oauth = self.smtp_oauth_token_url, self.smtp_oauth_client_id, self.smtp_oauth_client_secret
        if (any(oauth) or self.smtp_oauth_refresh_token) and not all((*oauth, self.smtp_username)):
            raise ValueError(
                "smtp_oauth_token_url, smtp_oauth_client_id, smtp_oauth_client_secret and "
                "smtp_username go together"
            )
        if any(oauth) and self.smtp_password:
            raise ValueError("give smtp_password or the smtp_oauth settings, not both")
        if not any(oauth) and bool(self.smtp_username) != bool(self.smtp_password):
            raise ValueError("smtp_username and smtp_password go together")
        if self.smtp_username and self.smtp_security == "none":
            secret = "an OAuth token" if any(oauth) else "smtp_password"
            raise ValueError(f"{secret} is not sent in the clear: set smtp_security")
        return self

    def destinations(self) -> list[str]:
        """Each of these gets an outbox row for every alert that is to be sent."""
        return [
            *([MAIL] if self.smtp_host else []),
            *(f"webhook:{name}" for name in self.webhooks),
            *(f"chat:{name}" for name in self.chats),
        ]

    def address(self, host: str, port: int) -> str:
        """Where people find the pages of a server that listens there."""
        return (self.site_url or local_address(host, port)).rstrip("/")


def local_address(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
