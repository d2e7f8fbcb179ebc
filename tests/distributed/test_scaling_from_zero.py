"""`--cluster` from end to end, on a head with Ray's job server and autoscaler, and its fake node provider."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml
from autoscaling import MACHINES
from heads import TOKEN, FolderHead, cache_as_gated
from samples import annotations, save_encoder

import perspray
from perspray.report.run import Run

pytestmark = pytest.mark.cluster
ALONE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
PYTHONPATH = os.pathsep.join(map(str, [Path(perspray.__file__).parents[1], Path(__file__).parents[1]]))
SWITCHES = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled:",
    "RAY_worker_niceness": "0",
    "HF_HUB_OFFLINE": "1",
    "PYTHONPATH": PYTHONPATH,
}


@pytest.fixture
def head(tmp_path):
    if not shutil.which("unshare") or subprocess.run([*ALONE, "ip", "link"], capture_output=True).returncode:
        pytest.skip("Ray's autoscaler runs only in process and network namespaces of its own, which need Linux and ip")
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(prefix="r", ignore_cleanup_errors=True) as sockets:
        own = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "RAY_TMPDIR": sockets}
        yield FolderHead(tmp_path / "head", SWITCHES | own | {"PERSPRAY_LOGICAL_GPUS": "1"})


def test_with_no_setting_the_gpus_boot_together_train_a_gated_encoder_and_are_let_go(head, tmp_path):
    annotations().to_csv(tmp_path / "labels.csv", index=False)
    cache_as_gated(save_encoder(tmp_path / "encoder", num_hidden_layers=3), "synthetic/gated", tmp_path / "hf")
    sweep = [sys.executable, "-m", "perspray.sweep", tmp_path / "labels.csv", "--cluster", head.file, "--out", "run"]
    sweep += ["--set", "encoders=synthetic/gated", "--set", "search.wait_for_workers=180"]
    laptop = {"PATH": f"{head.bin}:{os.environ['PATH']}", "HOME": tmp_path, "TMPDIR": tmp_path}
    ended = subprocess.run(
        [*ALONE, sys.executable, "-m", "autoscaling", head.home, *sweep],
        env=SWITCHES | laptop | {"HF_HOME": tmp_path / "hf", "HF_TOKEN": TOKEN},
        cwd=tmp_path,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=380,
    )
    assert ended.returncode == 0, ended.stderr
    assert (head.home / "machines").read_text().split() == ["up"] * MACHINES + ["down"] * MACHINES
    assert f"{MACHINES} GPUs, {MACHINES} workers" in ended.stderr
    summary = Run.read(tmp_path / "run").summary
    assert summary["gpu_hours"] > 0 and summary["seconds"]["trunk"] > 0
    assert summary["winner"]["encoder"] == "synthetic/gated" and not head.files_with(TOKEN)
    assert yaml.safe_load((tmp_path / "run/winner.yaml").read_text())["data"]["path"] == str(tmp_path / "labels.csv")
    assert perspray.load(tmp_path / "run").predict_proba(["pizza, you fool."]).sum() == pytest.approx(1)
