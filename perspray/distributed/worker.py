"""A Ray Train run, and the loop of each of its workers: take a fine-tune, run it, hand it back."""

import gc
import socket
import threading
import time
import traceback
from typing import Any

import ray
import ray.train

from perspray.distributed.gpu import cannot_use_gpu, is_gpu_fault, why_unusable, without_advice
from perspray.distributed.messages import Assignment, Failed, NoWork, Worker
from perspray.distributed.ray_internals import DataParallelTrainer, IndependentWorkers
from perspray.distributed.trunk import with_shared_states
from perspray.training.spec import Device, Diverged, FineTuneResult, Weights

RENEWAL_SECONDS = 2


class _Withdrawn(Exception):
    """The broker no longer wants this fine-tune from this worker."""


def train(
    broker: Any, number: int, workers: int, resources: dict[str, float], device: Device, threads: int, storage: str
) -> None:
    DataParallelTrainer(
        lambda: work(broker, number, device, threads),
        backend_config=IndependentWorkers(),
        scaling_config=ray.train.ScalingConfig(
            num_workers=workers, use_gpu="GPU" in resources, resources_per_worker=resources
        ),
        run_config=ray.train.RunConfig(
            name=f"fine-tunes-{number}", storage_path=storage, failure_config=ray.train.FailureConfig(max_failures=5)
        ),
    ).fit()


def work(broker: Any, trainer: int, device: Device, threads: int) -> None:
    # These are imported before the first lease, which a slow import could outlast. They leave no garbage to collect.
    gc.disable()
    import perspray.training.finetune  # noqa: F401
    from perspray.training.device import dedicate_process

    gc.freeze()
    gc.enable()
    dedicate_process(threads)
    # Only the first node was examined, and a worker without its GPU would fail every fine-tune in the queue.
    if device.kind == "cuda" and (reason := why_unusable()):
        ray.get(broker.fail.remote(cannot_use_gpu(socket.gethostname(), reason)))
        return
    worker = Worker(trainer, ray.train.get_context().get_world_rank())
    while (taken := ray.get(broker.take.remote(worker))) is not NoWork.LEAVE:
        if taken is not NoWork.ASK_AGAIN:
            _train_and_hand_in(broker, worker, taken)


def _train_and_hand_in(broker: Any, worker: Worker, assignment: Assignment) -> None:
    request = assignment.request
    result: FineTuneResult | Diverged | Failed
    references = []
    lease = _Lease(broker, worker, request.key)
    # A fine-tune's own error goes back as its result. Raised from here, it would restart the worker.
    try:
        result, weights = _fine_tune(assignment, lease)
        references = [ray.put(weights)] if request.keep_weights else []
    except _Withdrawn:
        return
    except Diverged as error:
        result = Diverged(str(error))
    except Exception as error:
        if is_gpu_fault(error):
            # Only a new process gets a new CUDA context.
            ray.get(broker.give_back.remote(worker, request.key, without_advice(error)))
            raise
        traceback.print_exc()
        result = Failed(f"{type(error).__name__}: {error}")
    finally:
        lease.end()
    ray.get(broker.finish.remote(worker, request.key, result, references, ray.get_runtime_context().get_node_id()))
    ending = f"done in {result.seconds:.1f} s" if isinstance(result, FineTuneResult) else f"failed: {result}"
    print(f"Fine-tune {request.key} ({request.title}) {ending}", flush=True)


def _fine_tune(assignment: Assignment, lease: "_Lease") -> tuple[FineTuneResult, Weights]:
    from perspray.training.finetune import fine_tune

    materials, spec = assignment.materials, assignment.request.spec
    encoder, tokens = ray.get([materials.encoder, materials.tokens])
    if materials.trunk is not None:
        tokens = with_shared_states(materials.trunk, encoder, tokens, spec, between=lease.check)
    lease.training_began = time.time()
    return fine_tune(encoder, tokens, spec, lease.on_step)


class _Lease:
    """A thread that tells the broker how far a fine-tune is, and so that its worker is alive."""

    def __init__(self, broker: Any, worker: Worker, key: str) -> None:
        self._broker, self._worker, self._key = broker, worker, key
        self.training_began = time.time()
        self._done = self._seconds = 0.0
        self._first_step: float | None = None
        self._is_held = True
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._keep_renewing, daemon=True)
        self._thread.start()

    def on_step(self, done: float) -> None:
        self._done, self._seconds = done, time.time() - self.training_began
        self._first_step = self._first_step or time.time()
        self.check()

    def check(self) -> None:
        if not self._is_held:
            raise _Withdrawn

    def end(self) -> None:
        self._ended.set()
        self._thread.join()

    def _keep_renewing(self) -> None:
        has_ended = False
        while self._is_held and not has_ended:
            has_ended = self._ended.wait(RENEWAL_SECONDS)
            progress = self._done, self._first_step, self._seconds
            self._is_held = ray.get(self._broker.renew.remote(self._worker, self._key, *progress))
