"""Encrypts secrets that must be used again, with a key that is in neither store nor backup."""

import base64
import hashlib
import secrets
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken
from filelock import FileLock

from earlybell.errors import EarlybellError
from earlybell.settings import Settings

KEY_FILE = "secret.key"


class SealedElsewhere(EarlybellError):
    """The secret was sealed with another key, as after a restore onto a new machine."""


def seal(settings: Settings, secret: str) -> str:
    return _cipher(settings).encrypt(secret.encode()).decode()


def unseal(settings: Settings, sealed: str) -> str:
    try:
        return _cipher(settings).decrypt(sealed).decode()
    except InvalidToken:
        raise SealedElsewhere(
            f"A stored secret was encrypted with another key than this process's secret_key "
            f"setting or {KEY_FILE} file. Bring that key back, or enter the secret again."
        ) from None


def _cipher(settings: Settings) -> Fernet:
    if settings.secret_key:
        key = settings.secret_key.get_secret_value()
    elif settings.database:
        raise EarlybellError(
            "To keep secrets in PostgreSQL, give every earlybell process the same secret_key "
            "setting: 32 or more random characters, as from `openssl rand -hex 32`."
        )
    else:
        key = _key_in(settings.data / KEY_FILE)
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(key.encode()).digest()))


def _key_in(file: Path) -> str:
    with FileLock(file.with_suffix(".lock")):
        file.touch(0o600)
        if not file.read_text():
            file.write_text(secrets.token_hex(32))
        return file.read_text().strip()
