"""The Ray task that reads the logits from the object store, without a copy, and scores every rule."""

from typing import Any

import ray

from perspray.study.candidates import Candidate, Finalist, reduce
from perspray.study.trial import Judge


@ray.remote(num_cpus=0)
def reducer(finalists: list[Finalist], logits: dict[str, Any], judge: Judge, most: int) -> tuple[list[Candidate], int]:
    return reduce(finalists, dict(zip(logits, ray.get(list(logits.values())), strict=True)), judge, most)
