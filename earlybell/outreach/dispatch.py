"""The configured destinations, each served by a thread of its own so that none delays another."""

import asyncio
import logging

from earlybell.background import run_until_stopped
from earlybell.days import Days
from earlybell.errors import EarlybellError
from earlybell.outreach.chat import Chat
from earlybell.outreach.courier import Courier
from earlybell.outreach.destination import Destination
from earlybell.outreach.mail import Mail
from earlybell.outreach.referral_mail import ReferralCourier
from earlybell.outreach.webhook import Webhook
from earlybell.outreach.wording import Wording
from earlybell.settings import Settings
from earlybell.store.cases.deliveries import FIRST_RETRY_SECONDS, LEASE_SECONDS
from earlybell.store.engine.database import Database

POLL_SECONDS = 1

logger = logging.getLogger(__name__)


def destinations_of(settings: Settings, address: str) -> list[Destination]:
    days, wording = Days(settings.timezone), Wording(address, settings.notify_names)

    def make(name: str) -> Destination:
        match name.split(":"):
            case ["webhook", key]:
                return Webhook(name, settings.webhooks[key], days)
            case ["chat", key]:
                return Chat(name, settings.chats[key].get_secret_value(), wording)
        return Mail(settings, days, wording)

    return [make(name) for name in settings.destinations()]


def couriers_of(database: Database, settings: Settings, address: str) -> list[Courier]:
    """One for each destination, and one for mail about referrals."""
    destinations = destinations_of(settings, address)
    return [Courier(database, each) for each in destinations] + [
        ReferralCourier(database, each, address) for each in destinations if isinstance(each, Mail)
    ]


def send_test(destination: Destination, to: str) -> str | None:
    """Sends a message that is about no student. Returns why it could not."""
    try:
        with destination.connect() as send:
            send(to, [])
    except EarlybellError as error:
        return str(error)
    return None


async def keep_delivering(courier: Courier) -> None:
    while True:
        try:
            await run_until_stopped(courier.deliver, courier.stopping)
        except EarlybellError as error:
            logger.error("Delivery to %s waits: %s", courier.destination.name, error)
            await asyncio.sleep(FIRST_RETRY_SECONDS)
        except Exception:  # A fault in one destination must not stop the scoring.
            logger.exception("Delivery to %s failed.", courier.destination.name)
            await asyncio.sleep(LEASE_SECONDS)
        await asyncio.sleep(POLL_SECONDS)
