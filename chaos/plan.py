"""Deals the faults, so that each round of five seeds meets every one of them."""

import random
from collections.abc import Callable
from typing import NamedTuple

from chaos.faults import corruption, messages, outages, processes, topics
from chaos.run import Run
from scripts.local_kafka import Broker
from scripts.local_postgres import Postgres

ROUND = 5
Fault = Callable[[Run], float]
Outage = Callable[[Broker, Postgres], None]

# A round's seeds run together on one broker and one database, so they share its outage.
OUTAGES: list[Outage] = [
    *(outages.crash_broker, outages.crash_database),
    *(outages.restart_broker, outages.restart_database),
]
FAULTS: list[Fault] = [
    *(processes.kill_worker, processes.freeze_worker, processes.join_and_leave),
    *(processes.kill_gateway, processes.kill_training, outages.full_disk),
    *(messages.poison, messages.oversized, messages.resend, messages.aborted_transaction),
    *(corruption.corrupt_model, corruption.corrupt_checkpoint),
]
# These come once the term is stored, since the days that they lose could not be sent in order.
LAST_FAULTS: list[Fault] = [
    topics.lost_to_retention,
    topics.recreated_topic,
    topics.more_partitions,
]


class Plan(NamedTuple):
    seed: int
    outage: Outage | None
    faults: list[Fault]

    def names(self) -> list[str]:
        return [each.__name__ for each in (self.outage, *self.faults) if each]


def deal(seed: int) -> Plan:
    number, hand = divmod(seed, ROUND)
    chance = random.Random(number)
    deck = chance.sample(FAULTS, len(FAULTS))
    deck[2 * ROUND :] = chance.sample(deck[2 * ROUND :] + LAST_FAULTS, ROUND)
    return Plan(seed, OUTAGES[number % len(OUTAGES)], deck[hand::ROUND])


def choose(seed: int, names: list[str]) -> Plan:
    """The named faults in place of those that the seed is dealt."""
    outage = next((each for each in OUTAGES if each.__name__ in names), None)
    return Plan(seed, outage, [each for each in FAULTS + LAST_FAULTS if each.__name__ in names])
