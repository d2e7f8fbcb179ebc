import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from samples import annotations, save_encoder
from sweeps import finish, start, write_study

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
# No test may join a Ray that it did not start.
os.environ["RAY_ADDRESS"] = "local"
os.environ.pop("PERSPRAY_EXPERIMENT", None)
os.environ.pop("PERSPRAY_LOGICAL_GPUS", None)
os.environ.pop("PERSPRAY_CUDA_GRAPHS", None)


@pytest.fixture(scope="session")
def corpora():
    if not os.environ.get("PERSPRAY_TEST_DATA"):
        pytest.skip("PERSPRAY_TEST_DATA does not name a folder of the real corpora")
    return Path(os.environ["PERSPRAY_TEST_DATA"])


@pytest.fixture(scope="session")
def private(tmp_path_factory):
    """Where the data, the encoder and the runs are. The test cluster's worker nodes cannot see it."""
    return tmp_path_factory.mktemp("private")


@pytest.fixture(scope="session")
def encoder(private):
    return save_encoder(private / "encoder", num_hidden_layers=1)


@pytest.fixture(scope="session")
def labels_csv(private):
    annotations().to_csv(private / "labels.csv", index=False)
    return private / "labels.csv"


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command in this process, and gives its exit status, stdout and stderr."""
    from perspray.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["perspray", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def hostile_run(private, encoder):
    """A finished joint sweep on pairs, whose labels, ids, traits and texts would all be harmful if they were run."""
    from engines import without_ray

    import perspray

    table = annotations(400)
    table["label"] = table["label"].map({"rude": "=1+1", "fine": "<script>window.hit=1</script>"})
    table["camp"] = table["camp"].map({"food": "../x", "sport": "[bold]50%_$", "music": "$\\frac{$|\x1b[31m"})
    table["annotator"] = table["annotator"].replace({"synthetic-1": "$\\bad{$<b>"})
    table["item"] = "=" + table["item"]
    table["text"] += " <img src=x onerror=window.hit=1>"
    table["context"] = "the weather"
    table.loc[len(table)] = {"item": "new", "text": "pizza, you fool", "context": ""}
    table.loc[::7, ["text", "label"]].dropna().to_csv(private / "other.csv", index=False)
    settings = {
        "encoders": [str(encoder)],
        "cross_domain.other.path": str(private / "other.csv"),
        "groupings": ["everyone", "traits", "clusters", "random_items"],
        "training": {
            "learning_rate": [1e-2, 2e-2],
            "focal_gamma": 0,
            "epochs": 12,
            "patience": 12,
            "precision": "fp32",
        },
        "search.metric": "annotator_error",
        "seeds": 2,
    }
    with without_ray():
        return perspray.run_sweep(table, private / "hostile", settings, quiet=True)


@pytest.fixture(scope="session")
def study(private, encoder):
    return write_study(private / "study", encoder)


@pytest.fixture(scope="session")
def first(study):
    """The study's run folder, and what was printed. Where strace can, it records the run in a network of its own."""
    alone = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    calls = "trace=connect,bind,listen,sendto,sendmsg,sendmmsg"
    traced = [*alone, "strace", "-f", "--seccomp-bpf", "-qq", "-s0", "-e", calls, "-o", study.parent / "trace"]
    can_trace = shutil.which("unshare") and not subprocess.run([*traced, "true"], capture_output=True).returncode
    run = study.parent / "run"
    return run, *finish(start(study, run, before=traced if can_trace else ()))
