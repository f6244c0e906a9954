import numpy as np
import pytest

from earlybell.days import Days


@pytest.mark.parametrize("zone", ["UTC", "Europe/London", "America/Sao_Paulo", "Pacific/Apia"])
def test_the_days_among_instants_are_those_of_each(zone):
    days, draw = Days(zone), np.random.default_rng(0)
    first = days.of(1_310_000_000)  # A year with changes of clock, in which Samoa skipped a day.
    for size in 0, 1, 5, 300:
        midnights = [days.start(first + int(day)) for day in draw.integers(365, size=size)]
        instants = np.sort(midnights + draw.choice([-0.001, 0, 4000], size))
        assert days.among(instants) == sorted({days.of(each) for each in instants})
