import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from engines import without_ray
from samples import annotations, save_encoder
from sweeps import unpack_release

import perspray

TRAINING = {"learning_rate": 1e-2, "focal_gamma": 0, "epochs": 6, "patience": 6, "precision": "fp32"}


@pytest.fixture(scope="session")
def small_sweep(tmp_path_factory, encoder):
    """Gives the run folder of one trial on a table. Settings are dotted with two underscores."""

    def run(table, **settings):
        settings = {key.replace("__", "."): value for key, value in settings.items()}
        usual = {"encoders": [str(encoder)], "training": dict(TRAINING), "search.trials": 1, "seeds": 1}
        with without_ray():
            return perspray.run_sweep(table, tmp_path_factory.mktemp("sweep"), usual | settings, quiet=True).folder

    return run


@pytest.fixture(scope="session")
def pairs_run(hostile_run):
    return hostile_run.folder


@pytest.fixture(scope="session")
def ratings_run(small_sweep):
    table = annotations(300)
    ratings = 1 + 2 * (table["label"] == "rude") + np.random.default_rng(0).integers(2, size=len(table))
    return small_sweep(table.assign(label=ratings), data__ordinal=True, groupings=["everyone", "traits"])


@pytest.fixture(scope="session")
def selected_run(small_sweep, tmp_path_factory):
    """Its winner holds both seeds of two encoders, which tokenise differently, and each of which has a frozen layer."""
    folder = tmp_path_factory.mktemp("encoders")
    encoders = [save_encoder(folder / "bert"), save_encoder(folder / "roberta", "roberta", type_vocab_size=1)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("perspray.study.candidates._winner", lambda candidates, _: len(candidates) - 1)
        patch.setattr("perspray.study.candidates.select", lambda members, *_, **__: np.arange(1, len(members) + 1) / 10)
        settings = {"groupings": "everyone", "seeds": 2, "training__frozen_layers": 1, "search__rungs": 1}
        return small_sweep(annotations(300), encoders=list(map(str, encoders)), **settings)


@pytest.fixture
def release(tmp_path):
    """The run of format 1, whose data is no longer where it was."""
    return unpack_release(1, tmp_path / "release")


@pytest.fixture
def changed_model(tmp_path):
    """Gives a copy of a run's `model/`, with other entries in the ensemble of its model.json."""

    def change(run, **entries):
        folder = shutil.copytree(run / "model", tmp_path / "changed")
        description = json.loads((folder / "model.json").read_text())
        description["ensemble"] |= entries
        (folder / "model.json").write_text(json.dumps(description))
        return folder

    return change


@pytest.fixture(scope="session")
def card_lines():
    """Gives the lines of an export's model card, changed to read these (text, second text or "")."""

    def lines(folder, texts):
        code = re.search(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.S)[1]
        if "pairs = " not in code:
            texts = [first for first, _ in texts]
        return re.sub(r"(?m)^(pairs|texts) = .*", lambda match: f"{match[1]} = {list(texts)!r}", code, count=1)

    return lines


@pytest.fixture(scope="session")
def run_card_alone(card_lines):
    """Gives an ONNX export's labels and probabilities, from a process that can import no other library of ours.

    `PERSPRAY_TEST_SERVING_PYTHON` may name the Python of an environment with only onnxruntime and tokenizers.
    A server gets the newest of those, where transformers holds ours back.
    """
    python = os.environ.get("PERSPRAY_TEST_SERVING_PYTHON", sys.executable)

    def run(folder, texts):
        others = "perspray", "torch", "transformers", "onnx", "onnxscript", "pandas", "ray", "safetensors"
        before = f"import sys; sys.modules.update(dict.fromkeys({others}))"
        after = "print(json.dumps([[classes[index] for index in label], probabilities.tolist()]))"
        code = "\n".join([before, card_lines(folder, texts), after])
        done = subprocess.run([python, "-"], input=code, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return run


@pytest.fixture(scope="session")
def run_card(card_lines):
    """Gives the variables that an export's model card sets."""

    def run(folder, texts):
        variables = {"print": lambda *_: None}
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder)
            exec(card_lines(folder, texts), variables)
        return variables

    return run
