"""What a plan needs of a machine: memory, and workers."""

from perspray.study.plan import Plan
from perspray.study.race import trials_at_each

BYTES_A_NUMBER = 4
_PROCESS_BYTES = 700 * 2**20
# The weights, their gradient, Adam's two moments, the best epoch's copy, and the one that is handed in.
_COPIES_OF_TRAINED_WEIGHTS = 6
_ACTIVATIONS_A_WIDTH = 20
_USABLE_MEMORY = 0.7
_MOST_THREADS = 8


def memory_needed(plan: Plan) -> int:
    """A generous estimate of the bytes that one worker needs, with a batch of the longest texts."""
    numbers = []
    for prepared in plan.encoders.values():
        trained = prepared.encoder.parameters - prepared.trunk_parameters
        weights = prepared.trunk_parameters + _COPIES_OF_TRAINED_WEIGHTS * trained
        tokens = plan.experiment.training.batch_size * int(prepared.tokens.lengths.max())
        numbers.append(weights + _ACTIVATIONS_A_WIDTH * tokens * prepared.width * prepared.layers)
    return _PROCESS_BYTES + BYTES_A_NUMBER * max(numbers)


def threads_for_each_worker(plan: Plan, cores: int, memory: int) -> int:
    """One, unless memory or the study allows fewer fine-tunes at once than a machine has cores.

    Threads change the bits of a result, so this follows from what the machine has, and not from what is free.
    """
    fit_in_memory = max(1, int(_USABLE_MEMORY * memory // memory_needed(plan)))
    at_once = min(cores, plan.experiment.search.max_workers or cores, _most_at_once(plan), fit_in_memory)
    return min(_MOST_THREADS, cores // at_once)


def longest_queue(plan: Plan) -> int:
    """The most fine-tunes that can run at once: at the first rung, or in training in full."""
    first_result = plan.wants_first_result([plan.rungs(system) for system in plan.systems])
    first_rung = sum(system.most_fine_tunes * plan.parallel(system) for system in plan.systems)
    return max(int(first_result) + first_rung, _most_at_once(plan))


def _most_at_once(plan: Plan) -> int:
    """In the stage that takes longest, which is training in full."""
    total = int(bool(plan.baselines))
    for system in plan.systems:
        in_full = min(trials_at_each(plan.rungs(system), plan.trials(system))[-1], plan.parallel(system))
        total += system.most_fine_tunes * max(in_full, plan.experiment.seeds)
    return total
