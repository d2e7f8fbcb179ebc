"""Using several cores by giving each its own work."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import torch


def share_among_cores[T](work: Callable[[Sequence[T]], None], parts: Sequence[T]) -> None:
    """Deal `parts` out to as many threads as torch may use, each of which runs its operations alone.

    torch would split every operation among its threads, which spin while they wait for each other. Where other
    programs use the same cores, that costs many times the work itself.
    """
    allowed = torch.get_num_threads()
    threads = min(allowed, len(parts))
    if allowed == 1:
        return work(parts)
    torch.set_num_threads(1)
    try:
        if threads <= 1:
            return work(parts)
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            list(pool.map(work, (parts[first::threads] for first in range(threads))))
    finally:
        torch.set_num_threads(allowed)
