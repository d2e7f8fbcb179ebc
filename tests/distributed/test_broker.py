import asyncio
import errno

import numpy as np
import pytest

from perspray.distributed import broker as module
from perspray.distributed.broker import Broker
from perspray.distributed.messages import Failed, NoWork, Worker
from perspray.runs.store import Store
from perspray.study.engine import Priority
from perspray.study.system import FineTuneRequest
from perspray.training.spec import FineTuneResult

RESULT = FineTuneResult(np.zeros((1, 1, 2)), [0.5], 1.0)


def request(key, cost=1.0):
    return FineTuneRequest(key, f"title of {key}", "encoder", None, [], cost, keep_weights=False)


async def obtain(broker, requests):
    await broker.request(requests, Priority.TRIAL)
    return await broker.replies([each.key for each in requests])


@pytest.fixture
def play(tmp_path, monkeypatch):
    """Runs a scene against a broker in this process, with requests "small" and "large" waiting."""
    monkeypatch.setattr(module.ray, "put", lambda value: value)
    monkeypatch.setattr(module, "_POLL_SECONDS", 0.01)

    def run(scene):
        async def staged():
            broker = Broker(Store(tmp_path), {"encoder": (None, None)})
            waiting = asyncio.create_task(obtain(broker, [request("small"), request("large", 2)]))
            await asyncio.sleep(0)
            await scene(broker)
            await broker.stop_training()
            return await waiting

        return asyncio.run(staged())

    return run


def test_the_longest_goes_first_and_a_key_is_trained_once_for_all_who_ask(play):
    async def scene(broker):
        second = asyncio.create_task(obtain(broker, [request("large", 2)]))
        for key in "large", "small":
            assert (await broker.take(Worker(1, 0))).request.key == key
            await broker.finish(Worker(1, 0), key, RESULT, [], "node")
        assert (await second)["large"].logits is RESULT.logits
        assert await broker.take(Worker(1, 0)) is NoWork.ASK_AGAIN

    assert [reply.error for reply in play(scene).values()] == [None, None]


def test_trials_go_in_turn_before_the_baseline_and_the_later_seeds_whose_longest_goes_first(play):
    async def scene(broker):
        await broker.request([request("short seed")], Priority.LATER_SEED)
        await broker.request([request("long seed", 9)], Priority.LATER_SEED)
        await broker.request([request("baseline")], Priority.BASELINE)
        await broker.request([request("next trial", 5)], Priority.TRIAL)
        taken = [(await broker.take(Worker(1, rank))).request.key for rank in range(6)]
        assert taken == ["large", "small", "next trial", "baseline", "long seed", "short seed"]

    play(scene)


def test_the_workload_counts_the_part_of_a_fine_tune_that_is_done(play):
    async def scene(broker):
        await broker.take(Worker(1, 0))
        await broker.renew(Worker(1, 0), "large", 0.25, None, seconds=3)
        workload = (await broker.status()).workload
        assert (workload.work_done, workload.work_left, workload.longest_left) == (0.5, 2.5, 1.5)
        assert (workload.training_seconds, workload.trained_seconds) == (3, 0)

    play(scene)


def test_a_silent_workers_fine_tune_goes_to_another_and_its_late_result_is_ignored(play, monkeypatch):
    async def scene(broker):
        await broker.take(Worker(1, 0))
        monkeypatch.setattr(module, "LEASE_SECONDS", -1)
        await broker.status()
        assert (await broker.take(Worker(2, 0))).request.key == "large"
        await broker.finish(Worker(1, 0), "large", Failed("too late"), [], "node")
        await broker.finish(Worker(2, 0), "large", RESULT, [], "node")

    assert play(scene)["large"].is_trained


def test_a_fine_tune_that_keeps_killing_its_worker_fails_alone(play):
    async def scene(broker):
        assert [(await broker.take(Worker(1, 0))).request.key for _ in range(5)] == ["large"] * 4 + ["small"]
        await broker.finish(Worker(1, 0), "small", RESULT, [], "node")

    replies = play(scene)
    assert "its worker died 4 times" in replies["large"].error and replies["small"].is_trained


def test_a_fine_tune_that_is_given_back_is_queued_at_once_and_in_the_end_fails_with_the_gpus_fault(play):
    async def scene(broker):
        for rank in range(4):
            assert (await broker.take(Worker(1, rank))).request.key == "large"
            await broker.give_back(Worker(1, rank), "large", "CUDA error: illegal access")
        assert (await broker.take(Worker(1, 0))).request.key == "small"

    assert "fault of the GPU: CUDA error: illegal access" in play(scene)["large"].error


def test_a_fine_tunes_own_error_is_its_reply_and_is_not_stored(play, tmp_path):
    async def scene(broker):
        await broker.take(Worker(1, 0))
        await broker.finish(Worker(1, 0), "large", Failed("IndexError: why"), [], "node")

    assert play(scene)["large"].error == "title of large: IndexError: why"
    assert not list(tmp_path.iterdir())


def test_after_the_deadline_what_is_not_stored_is_skipped_and_has_no_error(play, tmp_path):
    async def scene(broker):
        Store(tmp_path).save("stored", RESULT)
        await broker.take(Worker(1, 0))
        await broker.stop_training()
        assert not await broker.renew(Worker(1, 0), "large", 0.5, None, 1)
        replies = await obtain(broker, [request("stored"), request("new")])
        assert replies["stored"].is_trained and replies["new"].skipped

    assert [(reply.skipped, reply.error) for reply in play(scene).values()] == [(True, None)] * 2


def test_a_trainers_workers_are_released_together_once_all_are_idle(play, monkeypatch):
    async def scene(broker):
        monkeypatch.setattr(module, "IDLE_SECONDS", -1)
        await broker.take(Worker(1, 0))
        await broker.take(Worker(1, 1))
        await broker.finish(Worker(1, 1), "small", RESULT, [], "node")
        assert await broker.take(Worker(1, 1)) is NoWork.ASK_AGAIN
        await broker.finish(Worker(1, 0), "large", RESULT, [], "node")
        assert [await broker.take(Worker(1, rank)) for rank in (0, 1)] == [NoWork.LEAVE] * 2

    play(scene)


def test_a_full_disk_is_a_fault_and_leaves_no_part_of_a_file(play, monkeypatch, tmp_path):
    def full(file, **_):
        file.write(b"part")
        raise OSError(errno.ENOSPC, "No space left on device")

    async def scene(broker):
        monkeypatch.setattr(np, "savez", full)
        await broker.take(Worker(1, 0))
        await broker.finish(Worker(1, 0), "large", RESULT, [], "node")
        assert "No space left" in (await broker.status()).fault

    assert all("the same command resumes" in reply.error for reply in play(scene).values())
    assert not list(tmp_path.iterdir())


def test_a_fine_tune_that_is_being_saved_outlasts_a_deadline_and_its_workers_restart(play):
    async def scene(broker):
        await broker.take(Worker(1, 0))
        weights = asyncio.Future()
        saving = asyncio.create_task(broker.finish(Worker(1, 0), "large", RESULT, [weights], "node"))
        await asyncio.sleep(0)
        await broker.stop_training()
        assert await broker.take(Worker(1, 0)) is NoWork.ASK_AGAIN
        weights.set_result({"bias": np.ones(2)})
        await saving
        workload = (await broker.status()).workload
        assert (workload.trained, workload.queued, workload.running) == (1, 0, 0)

    assert play(scene)["large"].logits is RESULT.logits
