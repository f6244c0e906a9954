"""Deals the faults, so that a round of five seeds meets one outage and every other fault."""

import random
from collections.abc import Callable
from typing import Any, NamedTuple

from chaos.faults import corruption, messages, network, outages, processes, topics
from chaos.run import Run

ROUND = 5
Fault = Callable[[Run], float]
Outage = Callable[..., Any]

# A round's seeds run together on one Kafka and one database, so they share its outage.
# Each makes its own cut, but they wait for the timeouts together.
CUTS: list[Fault] = [network.cut_from_database, network.cut_from_kafka]
OUTAGES: list[Outage] = [
    *(outages.crash_broker, outages.crash_database),
    *(outages.restart_broker, outages.restart_database),
    *(*CUTS, outages.lose_leader),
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
