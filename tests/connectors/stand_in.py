"""What the two stand-ins share: a real HTTP server on loopback, and ways to make it fail."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

TOKEN = "0nly4theseTests0123456789abcdef0"


class Answer(NamedTuple):
    body: object
    status: int = 200
    headers: tuple = ()


class StandIn(ThreadingHTTPServer):
    """`interfere` takes what is asked for and its fields, and may give an answer in its place."""

    def __init__(self, *courses):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.courses, self.asked = {course.id: course for course in courses}, []
        self.token, self.lacking = TOKEN, set()  # Rights that the token's user does not have.
        self.interfere = lambda what, fields: None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def take(self, path, fields, headers):
        self.asked.append(what := self.name_of(path, fields))
        return self.interfere(what, fields) or self.answer(what, fields, headers)

    def name_of(self, path, fields):
        return path

    def answer(self, what, fields, headers):
        return Answer({})


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        url = urlsplit(self.path)
        form = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        body, status, headers = self.server.take(
            url.path, parse_qs(url.query or form), self.headers
        )
        if not isinstance(body, bytes):
            body = json.dumps(body, separators=(",", ":")).encode()
        self.send_response(status)
        for header in ("Content-Length", len(body)), *headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass
