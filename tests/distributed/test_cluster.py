"""Sweeps on a head and worker nodes that share no files, and through the loss of workers and nodes."""

import contextlib
import os
import uuid
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
import ray
from nodes import cluster, descendants, kill, wait_for
from samples import annotations, save_encoder

import perspray
from perspray.distributed import worker
from perspray.distributed.trunk import SharedTrunk
from perspray.report.run import Run

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def nodes(private, first):
    """After the run on one node, which must not find this cluster busy beside it."""
    with cluster(private, workers=2) as nodes:
        yield nodes


@pytest.mark.slow
def test_through_killed_workers_and_nodes_the_scores_equal_a_single_nodes(first, nodes, study, private):
    def stored():
        return len(list((private / "faults/fine-tunes").glob("*.npz")))

    def sabotage():
        wait_for(lambda: stored() >= 1 and len(nodes.workers()) == 2)
        kill(nodes.workers()[:1])
        before = stored()
        wait_for(lambda: stored() > before)
        kill(wait_for(lambda: len(both := nodes.workers()) == 2 and both))
        before = stored()
        wait_for(lambda: stored() > before)
        # With both old nodes gone, only the new one can finish the sweep.
        nodes.remove()
        nodes.remove()
        nodes.add()
        return stored()

    with ThreadPoolExecutor() as threads:
        sabotaged = threads.submit(sabotage)
        run = perspray.run_sweep(study, private / "faults", quiet=True)
    assert sabotaged.result() < stored()
    on_one_node = Run.read(first[0])
    assert run.summary["fine_tunes"] == on_one_node.summary["fine_tunes"]
    assert run.summary["hardware"]["nodes"] >= 2 and run.summary["gpu_hours"] > 0
    pd.testing.assert_frame_equal(run.scores, on_one_node.scores, check_exact=True)


@pytest.mark.slow
def test_over_500_fine_tunes_every_node_works_and_memory_and_disk_stay_bounded(nodes, private, encoder):
    while len(nodes.live) < 2:
        nodes.add()
    wait_for(lambda: ray.available_resources().get("GPU") == 2, 70)
    table = annotations(50)
    table["person"] = table["annotator"]
    training = {"layout": "separate", "learning_rate": [n / 1000 for n in range(1, 43)], "focal_gamma": 0, "epochs": 1}
    settings = {"encoders": encoder, "data.traits": "person", "groupings": "traits", "training": training}
    store, samples, ended = private / "many/fine-tunes", [], []

    def watch():
        while not ended:
            count = len(list(store.glob("*.npz")))
            processes = nodes.workers() + descendants(os.getpid(), "ray::Broker")
            if count > 100 and len(processes) == 3:
                samples.append([len(list(store.glob("*.safetensors"))), *(p.memory_info().rss for p in processes)])
            wait_for(lambda count=count: ended or len(list(store.glob("*.npz"))) > count + 40)

    with ThreadPoolExecutor() as threads:
        watched = threads.submit(watch)
        try:
            run = perspray.run_sweep(
                table, private / "many", settings | {"search": {"trials": 42, "rungs": 1}}, quiet=True
            )
        finally:
            ended.append(True)
    watched.result()
    wait_for(lambda: ray.available_resources().get("GPU") == 2, 10)
    assert run.summary["fine_tunes"]["trained"] >= 500
    assert run.summary["hardware"]["nodes"] == 2
    assert len(samples) > 5 and max(sample[0] for sample in samples) <= 4 * 12
    # A worker that kept its models would grow by more: Ray's own buffers account for some tens of MB.
    assert max(last - first for first, last in zip(samples[0][1:], samples[-1][1:], strict=True)) < 60 * 2**20
    assert len(list(store.glob("*.safetensors"))) <= 12


@pytest.fixture(scope="module")
def after_a_cuda_fault(nodes, tmp_path_factory):
    """A sweep with a frozen trunk, whose one worker's GPU fails once. Its processes leave their marks in a folder."""
    marks = tmp_path_factory.mktemp("marks")

    class CountingTrunk(SharedTrunk):
        def references(self):
            (marks / f"states-{uuid.uuid4()}").touch()
            return super().references()

    def work_on_a_gpu_that_fails_once(*arguments):
        import torch

        from perspray.training import finetune

        real, own = finetune.fine_tune, str(os.getpid())

        def fine_tune(*arguments):
            (marks / f"worker-{own}").touch()
            with contextlib.suppress(FileExistsError):
                (marks / "broken").symlink_to(own)
            if str((marks / "broken").readlink()) == own:
                raise torch.AcceleratorError("CUDA error: an illegal memory access was encountered")
            return real(*arguments)

        finetune.fine_tune = fine_tune
        worker.work(*arguments)

    def train_with_that(*arguments):
        worker.work = work_on_a_gpu_that_fails_once
        worker.train(*arguments)

    encoder = save_encoder(tmp_path_factory.mktemp("deep") / "encoder", num_hidden_layers=3)
    settings = {"encoders": encoder, "search": {"trials": 3, "max_gpus": 1}, "training.epochs": 1}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("perspray.distributed.trainers.train", train_with_that)
        patch.setattr("perspray.distributed.engine.SharedTrunk", CountingTrunk)
        return perspray.run_sweep(annotations(100), tmp_path_factory.mktemp("run"), settings, quiet=True), marks


def test_a_cuda_fault_restarts_its_worker_and_the_fine_tune_is_trained(after_a_cuda_fault):
    run, marks = after_a_cuda_fault
    assert len(list(marks.glob("worker-*"))) == 2 and set(run.trials["error"]) == {""}


def test_a_workers_process_asks_for_the_trunks_states_once_however_many_fine_tunes_it_trains(after_a_cuda_fault):
    run, marks = after_a_cuda_fault
    assert run.summary["fine_tunes"]["trained"] >= 4
    assert len(list(marks.glob("states-*"))) == len(list(marks.glob("worker-*")))


def test_gpus_that_torch_cannot_use_stop_a_cluster_before_any_training(nodes, study, tmp_path, monkeypatch):
    import torch

    if torch.cuda.is_available():
        pytest.skip("torch can use this machine's GPU")
    monkeypatch.delenv("PERSPRAY_LOGICAL_GPUS")
    with pytest.raises(perspray.SweepError, match=r"GPU of the node \S+ cannot be used: .*CUDA"):
        perspray.run_sweep(study, tmp_path, quiet=True)
    assert not nodes.workers() and not list(tmp_path.glob("fine-tunes/*"))


@pytest.mark.slow
def test_a_time_limit_leaves_the_first_result_as_a_whole_one(nodes, study, tmp_path, capfd):
    endless = {"search.time_limit": "1s", "training.epochs": 10**6, "training.patience": 10**6}
    run = perspray.run_sweep(study, tmp_path, endless | {"training.learning_rate": [1e-3, 2e-3]}, quiet=True)
    assert "cut short" in run.summary["notes"][0] and run.summary["winner"]["share_of_training"] == 0
    assert set(run.trials["state"]) == {"skipped"} and set(run.trials["error"]) == {""}
    assert "Trial" not in "".join(capfd.readouterr())
    assert (
        perspray.load(tmp_path).predict_proba(["pizza, you fool."]).sum() == pytest.approx(1)
        and (tmp_path / "report.html").exists()
    )


def test_with_no_workers_a_bounded_wait_ends_with_what_was_asked_for_and_what_there_is(nodes, study, tmp_path):
    with pytest.raises(perspray.SweepError, match=r"within 1 s.*asks for 1 CPU and 0 GPU; the cluster has 0 CPU and"):
        perspray.run_sweep(study, tmp_path, {"search.max_gpus": 0, "search.wait_for_workers": 1}, quiet=True)
