"""The platforms that a connector can be for."""

from collections.abc import Callable

from earlybell.producers.connectors.canvas.site import Canvas
from earlybell.producers.connectors.http import Client
from earlybell.producers.connectors.moodle.site import Moodle
from earlybell.producers.connectors.records import Platform

PLATFORMS: dict[str, Callable[[Client], Platform]] = {"moodle": Moodle, "canvas": Canvas}
