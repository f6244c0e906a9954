"""A real mail server and a real HTTP receiver, on loopback."""

import json
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from scripts.local_kafka import free_port

SECRET = "whsec_b25seSBmb3IgdGhlc2UgdGVzdHMsIG5vdCBhIGtleQ=="


class Mailbox:
    def __init__(self):
        self.mail, self.refused, self.port = [], set(), free_port()
        self.settings = {
            "smtp_host": "127.0.0.1",
            "smtp_port": self.port,
            "smtp_security": "none",
            "mail_from": "earlybell@example.org",
        }

    @contextmanager
    def running(self, **options):
        server = Controller(self, "127.0.0.1", self.port, server_hostname="test", **options)
        server.start()
        try:
            yield self
        finally:
            server.stop()

    @property
    def recipients(self):
        return sorted(recipient for recipients, _ in self.mail for recipient in recipients)

    def to(self, address):
        (message,) = [message for recipients, message in self.mail if address in recipients]
        return message

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refused:
            return "550 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = message_from_bytes(envelope.content, policy=policy.default)
        self.mail.append((envelope.rcpt_tos, message))
        return "250 OK"


class Receiver(ThreadingHTTPServer):
    """`answer` takes a request's JSON, and gives the status to answer it with."""

    def __init__(self, answer=lambda body: 200):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.taken = answer, []
        self.address = f"127.0.0.1:{self.server_port}"
        self.webhook = {"url": f"http://{self.address}/hook", "secret": SECRET}
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        status = self.server.answer(json.loads(body))
        if status == 200:
            self.server.taken.append((body, dict(self.headers)))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass
