"""What earlybell's requests to a platform share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import httpx2
import msgspec
from authlib.common.errors import AuthlibBaseError
from joserfc.errors import JoseError

from earlybell.errors import EarlybellError

TIMEOUT_SECONDS = 20
T = TypeVar("T")


@contextmanager
def asking(address: str, for_what: str) -> Iterator[None]:
    """Turns a failed request into an error that names the host and the cause."""
    try:
        yield
    except httpx2.HTTPStatusError as error:
        why = f"it answered {error.response.status_code}"
    except (httpx2.HTTPError, httpx2.InvalidURL):
        why = "it cannot be reached"
    except AuthlibBaseError as error:
        why = f"it answered {str(error.error)[:80]}"
    except (msgspec.DecodeError, JoseError, ValueError, KeyError, TypeError, AttributeError):
        why = "its answer is not as LTI lays down"
    else:
        return
    raise EarlybellError(f"{host_of(address)} did not give {for_what}: {why}.")


def decoded(reply: httpx2.Response, kind: type[T]) -> T:
    return msgspec.json.decode(reply.raise_for_status().content, type=kind)


def host_of(address: str) -> str:
    return address.partition("://")[2].partition("/")[0].partition("?")[0].lower()
