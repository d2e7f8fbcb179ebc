"""The settings that a search may try. Ranges are quantised, so that fine-tunes recur and are reused."""

import math
from dataclasses import dataclass
from itertools import product

from perspray.settings import Range

Searched = list[float] | Range[float]
_RATE_STEPS = (1, 1.5, 2, 3, 5, 7)
# A rate that suits MiniLM, times its width and its layers.
_RATE_BY_SIZE = 8e-5 * 384 * 6
_HIGHEST_MIDDLE_RATE = 2e-4
_AROUND_THE_MIDDLE = (0.5, 0.7, 1, 1.5, 2.5)


@dataclass(frozen=True)
class Setting:
    """`clusters` is None where the grouping has no count, or where one fine-tune serves every count."""

    learning_rate: float
    focal_gamma: float
    clusters: int | None = None

    def __str__(self) -> str:
        clusters = f", {self.clusters} clusters" if self.clusters else ""
        return f"learning rate {self.learning_rate:g}, gamma {self.focal_gamma:g}{clusters}"


@dataclass(frozen=True)
class Space:
    """Each setting's values, in rising order."""

    learning_rate: list[float]
    focal_gamma: list[float]
    clusters: list[int | None]

    @classmethod
    def of(cls, rates: Searched, gammas: Searched, clusters: list[int | None]) -> "Space":
        if isinstance(rates, Range):
            powers = range(math.floor(math.log10(rates.min)), math.ceil(math.log10(rates.max)) + 1)
            rates = _within(rates, [float(f"{step}e{power}") for power in powers for step in _RATE_STEPS])
        if isinstance(gammas, Range):
            gammas = _within(gammas, [half / 2 for half in range(math.ceil(2 * gammas.max))])
        return cls(sorted(set(rates)), sorted(set(gammas)), clusters)

    def every_setting(self) -> list[Setting]:
        return [Setting(*each) for each in product(self.learning_rate, self.focal_gamma, self.clusters)]

    def middle(self) -> Setting:
        """What a lone trial takes: the middle rate, and the lowest gamma."""
        return self.spread(1)[0]

    def spread(self, count: int) -> list[Setting]:
        """Up to `count` settings to start from: rates at even steps, the middle first, and the other values in turn."""
        places = sorted(((each + 0.5) / count for each in range(count)), key=lambda place: abs(place - 0.51))
        settings = [
            Setting(
                self.learning_rate[int(place * len(self.learning_rate))],
                _in_turn(self.focal_gamma, turn, count),
                _in_turn(self.clusters, turn + 1, count),
            )
            for turn, place in enumerate(places)
        ]
        return list(dict.fromkeys(settings))


def rates_for(width: int, layers: int) -> list[float]:
    """Adam moves every weight by about the rate, so a step changes a wider or deeper encoder's output the more."""
    middle = min(_RATE_BY_SIZE / (width * layers), _HIGHEST_MIDDLE_RATE)
    return [float(f"{factor * middle:.2g}") for factor in _AROUND_THE_MIDDLE]


def _within(limits: Range[float], steps: list[float]) -> list[float]:
    return [limits.min, limits.max, *(step for step in steps if limits.min < step < limits.max)]


def _in_turn[T](values: list[T], turn: int, turns: int) -> T:
    return values[turn * max(1, len(values) // turns) % len(values)]
