"""Teams, Slack and the other services that Apprise speaks to."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from apprise import Apprise, NotifyFormat

from earlybell.errors import EarlybellError
from earlybell.outreach.destination import Destination, Send, UnreachableError
from earlybell.outreach.wording import Wording
from earlybell.store.cases.casework import Case

# Chat services read mentions and links in these, so names get their full-width look-alikes.
_INERT = {ord(mark): ord(mark) + 0xFEE0 for mark in "<>[]@"}


class Chat(Destination):
    def __init__(self, name: str, url: str, wording: Wording) -> None:
        super().__init__(name)
        self._service, self._wording = Apprise(), wording
        if not self._service.add(url):
            raise EarlybellError(f"The address of {name} is not a URL that Apprise knows.")

    def connect(self) -> AbstractContextManager[Send]:
        return nullcontext(self._send)

    def _send(self, _: str, cases: Sequence[Case]) -> None:
        inert = [
            case._replace(
                name=(case.name or case.student).translate(_INERT),
                title=case.title.translate(_INERT),
                reasons=[reason.translate(_INERT) for reason in case.reasons],
            )
            for case in cases
        ]
        body = self._wording.body(inert)
        if not self._service.notify(body, "earlybell", body_format=NotifyFormat.TEXT):
            raise UnreachableError(f"{self.name} did not take the message. Check its URL.")
