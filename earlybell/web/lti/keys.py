"""The keys with which earlybell proves itself to a platform."""

import json
import time
from contextlib import suppress
from typing import Any

from joserfc.jwk import RSAKey
from sqlalchemy import delete, select

from earlybell.settings import Settings
from earlybell.store.engine.database import Database, put
from earlybell.store.schema.lti import lti_keys
from earlybell.store.sealing import SealedElsewhere, seal, unseal

_NEWEST_FIRST = select(lti_keys).order_by(lti_keys.c.created.desc())


def public_keys(database: Database) -> dict[str, list[Any]]:
    with database.reading() as connection:
        return {"keys": [json.loads(row.public) for row in connection.execute(_NEWEST_FIRST)]}


def signing_key(database: Database, settings: Settings) -> RSAKey:
    """Makes one if none can be read, as after a restore. Platforms fetch it by themselves."""
    with database.reading() as connection:
        rows = connection.execute(_NEWEST_FIRST).all()
    for row in rows:
        with suppress(SealedElsewhere):
            return RSAKey.import_key(json.loads(unseal(settings, row.sealed_private)))
    return new_key(database, settings, retire_others=False)


def new_key(database: Database, settings: Settings, retire_others: bool) -> RSAKey:
    key = RSAKey.generate_key(2048, {"use": "sig", "alg": "RS256"}, auto_kid=True)
    public, private = (json.dumps(key.as_dict(private=each)) for each in (False, True))
    row = key.kid, time.time(), public, seal(settings, private)
    with database.writing() as connection:
        if retire_others:
            connection.execute(delete(lti_keys))
        put(connection, lti_keys, [row])
    return key
