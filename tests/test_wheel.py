"""perspray as a user installs it: from a wheel, away from the checkout."""

import json
import os
import site
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
pytestmark = pytest.mark.cluster


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=400, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_of_the_package(wheel):
    files = [path for path in (ROOT / "perspray").rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    assert {path.relative_to(ROOT).as_posix() for path in files} <= set(zipfile.ZipFile(wheel).namelist())


def test_installed_from_the_wheel_a_sweep_and_an_export_run(wheel, encoder, tmp_path):
    fresh, work = tmp_path / "environment", tmp_path / "work"
    work.mkdir()
    venv.create(fresh, symlinks=True)
    run(sys.executable, "-m", "pip", "--python", fresh / "bin/python", "install", "--no-deps", "--no-index", wheel)
    # It sees this environment's libraries, but not their .pth files, one of which leads to the checkout.
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": fresh}))
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    there = {"cwd": work, "env": variables | {"CUDA_VISIBLE_DEVICES": ""}}

    where = "import json, sys, perspray; print(json.dumps([perspray.__file__, *sys.path]))"
    package, *path = json.loads(run(fresh / "bin/python", "-c", where, **there))
    assert Path(package).is_relative_to(packages)
    assert [each for each in path if (work / each / "perspray").exists()] == [str(packages)]

    settings = f"encoders={encoder}", "search.trials=1", "training.epochs=1", "groupings=everyone"
    printed = run(fresh / "bin/perspray", "sweep", "demo", *(f"--set={each}" for each in settings), **there)
    assert "The winner" in printed and (work / "runs/demo/report.html").exists()

    run(fresh / "bin/perspray", "export", "runs/demo", "--format", "onnx", "--out", "exported", **there)
    assert (work / "exported/model.onnx").stat().st_size and (work / "exported/tokenizer.json").exists()
