"""Picks the transport that the settings ask for."""

from earlybell.log.journal import Journal
from earlybell.log.messages import Log
from earlybell.settings import Settings


def open_log(settings: Settings) -> Log:
    if settings.kafka is None:
        return Journal(settings.data)
    from earlybell.log.topics import Topics  # kafka-python is slow to import.

    return Topics(settings)
