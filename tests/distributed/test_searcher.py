import numpy as np
import pytest

from perspray.distributed.searcher import SystemSearch
from perspray.study.space import Space

SPACE = Space([1e-5 * 1.5**n for n in range(12)], [0.0, 1.0, 2.0], [2, 3, 4, 5])


def distance(setting):
    return abs(SPACE.learning_rate.index(setting.learning_rate) - 9) + setting.focal_gamma + abs(setting.clusters - 3)


def searched(space, trials, seed, sign=-1):
    """The settings that were tried, when trials end in a random order and some fail."""
    search, random, running, tried = SystemSearch(space, trials, 4, sign), np.random.default_rng(seed), [], []
    while running or not search.exhausted:
        if random.random() < 0.5 and (asked := search.ask()):
            running.append(asked)
            tried.append(asked[1])
        elif running:
            number, setting = running.pop(random.integers(len(running)))
            search.tell(number, None if number == 2 else distance(setting))
    return tried


def test_the_trials_do_not_depend_on_what_finishes_first_and_none_repeats():
    tried = searched(SPACE, 20, seed=0)
    assert tried == searched(SPACE, 20, seed=1)
    assert len(set(tried)) == 20


def test_optuna_follows_the_scores():
    towards, away = (np.mean([distance(each) for each in searched(SPACE, 24, 0, sign)[8:]]) for sign in (-1, 1))
    assert towards < away - 2


@pytest.mark.parametrize(("trials", "expected"), [(50, 12), (11, 11)])
def test_a_small_space_is_tried_without_repeats(trials, expected):
    tried = searched(Space(SPACE.learning_rate[:3], [0.0], SPACE.clusters), trials, 0)
    assert len(tried) == len(set(tried)) == expected
