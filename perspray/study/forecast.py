"""What a sweep would train, for `--dry-run`."""

from dataclasses import dataclass

from perspray.study.needs import BYTES_A_NUMBER
from perspray.study.plan import Plan
from perspray.study.race import trials_at_each
from perspray.study.system import System


@dataclass(frozen=True)
class Forecast:
    """`fine_tunes` counts those in full, and `shortened` the others. They and `disk` are upper bounds."""

    system: System
    trials: int
    shortened: int
    fine_tunes: int
    stored: int
    disk: int


def forecast(plan: Plan, stored_keys: set[str]) -> list[Forecast]:
    """One for each system, and one for the baseline."""
    forecasts = [_forecast_of(plan, system, stored_keys) for system in plan.systems]
    if plan.baselines:
        # It is trained for one encoder, at that one's best setting.
        possible = [(system, setting) for system in plan.systems for setting in system.space.every_setting()]
        is_stored = any(each.key in stored_keys for choice in possible for each in plan.baseline_requests(*choice))
        forecasts.append(Forecast(next(iter(plan.baselines.values())), 0, 0, 1, int(is_stored), 0))
    return forecasts


def _forecast_of(plan: Plan, system: System, stored_keys: set[str]) -> Forecast:
    experiment, settings, rungs = plan.experiment, system.space.every_setting(), plan.rungs(system)
    trials, widest = trials_at_each(rungs, plan.trials(system)), system.most_fine_tunes

    def keys(share: float, seed: int) -> set[str]:
        return {each.key for setting in settings for each in system.at_share(share).requests(setting, seed)}

    first_seed = [keys(share, 0) for share in rungs]
    *short, in_full = (min(len(own), count * widest) for own, count in zip(first_seed, trials, strict=True))
    fine_tunes = in_full + (experiment.seeds - 1) * widest
    possible = set().union(*first_seed, *(keys(rungs[-1], seed) for seed in range(1, experiment.seeds)))

    trials_with_weights = min(trials[-1], len(system.draws[0]) + plan.parallel(system))
    seeds_with_weights = experiment.seeds if experiment.search.max_selected else 1
    with_weights = min(fine_tunes, widest * max(trials_with_weights, seeds_with_weights))
    if experiment.search.time_limit:
        with_weights += sum(short)
    weights = with_weights * (system.parameters - system.trunk_parameters) + system.trunk_parameters
    head = system.hyperparameters(settings[0], 0).annotator_head
    heads = 1 + head.directions if head else max(len(data.heads) for data in system.datasets_of(settings[-1], 0))
    logits = (sum(short) + fine_tunes) * len(plan.predicted) * heads * len(plan.corpus.classes)
    disk = BYTES_A_NUMBER * (weights + logits)
    return Forecast(system, trials[0], sum(short), fine_tunes, len(possible & stored_keys), disk)
