"""The gateway's addresses, each answered as its platforms expect."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from earlybell.events import encoder
from earlybell.producers.chunks import ReadOptions
from earlybell.producers.formats import caliper
from earlybell.producers.formats.canvas import live_events
from earlybell.producers.formats.items import Reader, read_own_event
from earlybell.producers.formats.meanings import Meanings
from earlybell.producers.formats.translation import Translation
from earlybell.web.gateway.bodies import first_part, read_items, read_statements
from earlybell.web.gateway.metrics import GatewayMetrics
from earlybell.web.gateway.refusal import RETRY_AFTER_SECONDS, Refusal
from earlybell.web.gateway.signatures import CanvasKeys
from earlybell.web.gateway.tokens import Tokens, token_in
from earlybell.web.gateway.writer import Writer
from earlybell.workspace import Workspace

XAPI_VERSIONS = ("1.0.3", "2.0.0")
BODIES_AT_ONCE = 4  # Of the largest size; and more of smaller ones.
REQUESTS_AT_ONCE = 2_000
_VERSION_HEADER = "X-Experience-API-Version"
_ACCEPTED_VERSION = re.compile(r"[12]\.0(\.\d+)?")
_READ_APART_BYTES = 1 << 20  # A larger body is read in a thread, so that others need not wait.
_REJECTIONS_ANSWERED = 100

T = TypeVar("T")
Handler = Callable[[Request, bytes, Translation], Awaitable[Response]]


class Gateway:
    def __init__(self, workspace: Workspace, metrics: GatewayMetrics) -> None:
        self._settings = settings = workspace.settings
        self._days, self._meanings = workspace.days, Meanings(settings.meanings)
        self._tokens = Tokens(
            workspace.database, settings.gateway_rate, settings.gateway_wait_seconds
        )
        self._keys = CanvasKeys(settings.canvas_keys_url)
        self._metrics, self._held_bytes, self._held_requests = metrics, 0, 0
        metrics.held_bytes.set_function(lambda: self._held_bytes)
        self.writer = Writer(workspace)

    def routes(self) -> list[Route]:
        methods = ["GET", "POST", "PUT", "DELETE", "PATCH", "OPTIONS"]
        posts: dict[str, Handler] = {
            "/caliper": partial(self._items, caliper.read_event),
            "/canvas": self._canvas,
            "/events": partial(self._items, read_own_event),
        }
        return [
            Route("/xapi/{resource:path}", self._xapi, methods=methods),
            *(
                Route(path + end, partial(self._answer, handler), methods=["POST"])
                for path, handler in posts.items()
                for end in ("", "/")
            ),
        ]

    async def _xapi(self, request: Request) -> Response:
        resource, asked = (
            request.path_params["resource"].strip("/"),
            request.headers.get(_VERSION_HEADER, "1.0"),
        )
        if resource == "about" and request.method in ("GET", "HEAD"):
            # A client of 1.0 fails on a version that it does not know.
            known = XAPI_VERSIONS if asked.startswith("2") else XAPI_VERSIONS[:1]
            response: Response = JSONResponse({"version": known})
        elif resource != "statements":
            response = Refusal(404, "Only statements and about are served.").response()
        elif request.method not in ("POST", "PUT"):
            response = Refusal(405, "earlybell takes statements, and gives none.").response()
            response.headers["Allow"] = "POST, PUT"
        elif not _ACCEPTED_VERSION.fullmatch(asked):
            response = Refusal(400, "The xAPI version must be 1.0, 1.0.x or 2.0.").response()
        else:
            response = await self._answer(self._statements, request)
        response.headers[_VERSION_HEADER] = XAPI_VERSIONS[asked.startswith("2")]
        return response

    async def _statements(self, request: Request, body: bytes, out: Translation) -> Response:
        put_id = None
        if request.method == "PUT" and not (put_id := request.query_params.get("statementId")):
            raise Refusal(400, "PUT needs a statementId.")
        if (content_type := request.headers.get("content-type", "")).startswith("multipart/"):
            body = await _read(body, partial(first_part, body, content_type))
        ids = await _read(body, partial(read_statements, body, put_id, out))
        await self.writer.write(request.state.source, out.chunk)
        if put_id:
            return Response(status_code=204)
        return Response(encoder.encode(ids), media_type="application/json")

    async def _canvas(self, request: Request, body: bytes, out: Translation) -> Response:
        if (token := body.strip().strip(b'"')).startswith(b"eyJ"):  # How every JWT begins.
            body = await self._keys.payload(token)
        elif self._settings.canvas_require_signature:
            raise Refusal(401, "Canvas's events must be signed.")
        # A subscription may be to Canvas's own format or to Caliper.
        is_caliper = b'"eventTime"' in body and b'"event_name"' not in body
        reader = caliper.read_event if is_caliper else live_events.read_live_event
        return await self._items(reader, request, body, out)

    async def _items(
        self, reader: Reader, request: Request, body: bytes, out: Translation
    ) -> Response:
        place = request.scope["path"].strip("/")
        await _read(body, partial(read_items, body, place, reader, reader is read_own_event, out))
        chunk = out.chunk
        accepted = await self.writer.write(request.state.source, chunk)
        answer = {
            "accepted": accepted,
            "skipped": chunk.skipped,
            "rejected": len(chunk.rejections),
            "reasons": {
                each.place: each.reason for each in chunk.rejections[:_REJECTIONS_ANSWERED]
            },
        }
        return JSONResponse(answer)

    async def _answer(self, handler: Handler, request: Request) -> Response:
        started = time.perf_counter()
        response = await self._take(handler, request)
        self._metrics.requests.labels(response.status_code).inc()
        if response.status_code < 300:
            self._metrics.seconds.observe(time.perf_counter() - started)
        return response

    async def _take(self, handler: Handler, request: Request) -> Response:
        held, most = 0, self._settings.gateway_body_mb << 20
        self._held_requests += 1
        try:
            if self._held_requests > REQUESTS_AT_ONCE:
                raise Refusal(503, "Too many requests are waiting.", RETRY_AFTER_SECONDS)
            token = token_in(request.headers.get("authorization", ""))
            if not token and handler == self._canvas:  # Canvas can be given only an address.
                token = request.query_params.get("token", "")
            request.state.source = source = await self._tokens.admit(token)
            if request.headers.get("content-encoding", "identity").lower() != "identity":
                raise Refusal(415, "The body must not be compressed.")
            too_large = Refusal(413, f"The body is larger than {most >> 20} MB.")
            if int(request.headers.get("content-length", 0)) > most:
                raise too_large
            pieces = []
            async for piece in request.stream():
                pieces.append(piece)
                held, self._held_bytes = held + len(piece), self._held_bytes + len(piece)
                if held > most:
                    raise too_large
                if self._held_bytes > BODIES_AT_ONCE * most:
                    raise Refusal(503, "Too much is waiting to be written.", RETRY_AFTER_SECONDS)
            options = ReadOptions(
                self._days,
                time.time(),
                is_zone_set=self._settings.is_zone_set,
                prefix=source.prefix,
                meanings=self._meanings,
            )
            body, out = b"".join(pieces), Translation(options, source.name)
            pieces.clear()
            response = await handler(request, body, out)
            self._metrics.count(source.name, out.chunk)
            return response
        except Refusal as refusal:
            return refusal.response()
        except ClientDisconnect:
            return Response(status_code=400)
        finally:
            self._held_bytes -= held
            self._held_requests -= 1


async def _read(body: bytes, read: Callable[[], T]) -> T:
    return await asyncio.to_thread(read) if len(body) > _READ_APART_BYTES else read()
