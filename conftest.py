"""The folder in which the docstrings' examples run. It is here because they lie outside tests/."""

import shutil
from contextlib import chdir, contextmanager

import pytest


@contextmanager
def tiny_and_without_ray(encoder):
    """Within this, every encoder's name stands for `encoder`, and sweeps train in this process."""
    from engines import without_ray

    with pytest.MonkeyPatch.context() as patch, without_ray():
        patch.setattr("perspray.study.encoders.locate", lambda name: encoder)
        yield


@pytest.fixture(scope="session")
def example_files(tmp_path_factory):
    """A tiny `encoder`, and in `work` the synthetic labels.csv with its finished runs/labels and runs/other."""
    from samples import annotations, save_encoder

    import perspray

    folder = tmp_path_factory.mktemp("examples")
    (folder / "work").mkdir()
    with tiny_and_without_ray(save_encoder(folder / "encoder", num_hidden_layers=1)), chdir(folder / "work"):
        annotations(400).to_csv("labels.csv", index=False)
        for name, epochs in ("labels", 8), ("other", 1):
            training = {"learning_rate": 1e-2, "focal_gamma": 0, "epochs": epochs, "patience": 8, "precision": "fp32"}
            perspray.sweep("labels.csv", f"runs/{name}", {"training": training, "search.max_gpus": 0}, quiet=True)
    return folder


@pytest.fixture
def examples(example_files, tmp_path, monkeypatch):
    """Makes a copy of those labels and runs the working directory."""
    monkeypatch.chdir(shutil.copytree(example_files / "work", tmp_path / "work"))
    with tiny_and_without_ray(example_files / "encoder"):
        yield


@pytest.fixture(autouse=True)
def _examples_for_the_interface(request):
    if isinstance(request.node, pytest.DoctestItem) and request.node.name.startswith("perspray.api."):
        request.getfixturevalue("examples")
