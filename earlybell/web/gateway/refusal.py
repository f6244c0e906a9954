"""A request that is not accepted. Nothing of it can be relied on to have been kept."""

from starlette.responses import JSONResponse

RETRY_AFTER_SECONDS = 10


class Refusal(Exception):
    def __init__(self, status: int, reason: str, retry_after: int | None = None) -> None:
        super().__init__(reason)
        self.status, self.retry_after = status, retry_after

    def response(self) -> JSONResponse:
        headers = {"Retry-After": str(self.retry_after)} if self.retry_after else {}
        if self.status == 401:
            headers["WWW-Authenticate"] = 'Bearer realm="earlybell"'
        return JSONResponse({"error": str(self)}, self.status, headers)
