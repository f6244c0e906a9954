"""Loads the model that serves."""

import logging

from earlybell.errors import EarlybellError
from earlybell.models.blend import Blend, load_blend, load_starter
from earlybell.store.models import Registry

logger = logging.getLogger(__name__)


def load_champion(registry: Registry) -> Blend:
    version = registry.champion()
    return load_starter() if version is None else load_blend(registry.stored(version))


def load_serving(registry: Registry) -> Blend:
    """The champion or, if it is damaged, the latest earlier one that is not."""
    promoted = [version for version in registry.versions() if version.promoted]
    for version in sorted(promoted, key=lambda version: -(version.promoted or 0)):
        try:
            return load_blend(registry.stored(version.version))
        except EarlybellError as error:
            logger.error("%s The model before it serves instead.", error)
    return load_starter()
