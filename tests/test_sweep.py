"""Whole sweeps, as a user runs them, on a Ray that they start themselves."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from ipaddress import ip_address

import pandas as pd
import pytest
import yaml
from nodes import descendants, wait_for
from samples import annotations

TRIALS = 10


@pytest.fixture(scope="module")
def study(tmp_path_factory, encoder):
    folder = tmp_path_factory.mktemp("study")
    annotations().drop(columns="camp").to_csv(folder / "labels.csv", index=False)
    settings = {
        "data": {"path": "labels.csv"},
        "encoders": [str(encoder)],
        "groupings": ["everyone", "clusters"],
        "clusters": {"min": 2, "max": 4},
        # The highest rate diverges.
        "training": {"layout": "separate", "learning_rate": [3e-3, 1e-2, 1e30], "focal_gamma": [0, 2], "epochs": 5},
        "search": {"trials": TRIALS // 2, "parallel": 3, "metric": "annotator_error"},
        "seeds": 2,
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(settings))
    return folder / "study.yaml"


def start(study, out, *settings, before=()):
    command = [*before, sys.executable, "-m", "perspray.sweep", study, "--out", out]
    options = [part for each in settings for part in ("--set", each)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command + options, start_new_session=True, **pipes)


def finish(process, status=0):
    out, err = process.communicate(timeout=400)
    assert process.returncode == status, err
    return out, err


def summary(run):
    return json.loads((run / "summary.json").read_text())


def stored(run):
    return {path.name: path.stat().st_mtime_ns for path in (run / "fine-tunes").glob("*.npz")}


def same(run, other, *names):
    return all((run / name).read_bytes() == (other / name).read_bytes() for name in names)


@pytest.fixture(scope="module")
def first(study):
    """The study's run folder, and what was printed. Where strace can, it records the run in a network of its own."""
    alone = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    calls = "trace=connect,bind,listen,sendto,sendmsg,sendmmsg"
    traced = [*alone, "strace", "-f", "--seccomp-bpf", "-qq", "-s0", "-e", calls, "-o", study.parent / "trace"]
    can_trace = shutil.which("unshare") and not subprocess.run([*traced, "true"], capture_output=True).returncode
    run = study.parent / "run"
    return run, *finish(start(study, run, before=traced if can_trace else ()))


def test_a_sweep_searches_every_setting_and_prints_none_of_rays_noise(first):
    run, out, err = first
    trials = pd.read_csv(run / "trials.csv")
    assert len(trials) == TRIALS and (trials[["learning_rate", "focal_gamma", "clusters"]].nunique() > 1).all()
    assert err.startswith("Running on this machine: 0 GPUs")
    assert [line for line in err.splitlines()[2:] if not re.match(r"  \w|\[\d+/10\] |\d+/10 trials", line)] == []
    assert out.split()[:2] == ["grouping", "rule"] and "Perspectives helped beyond noise" in out
    scores = pd.read_csv(run / "scores.csv", keep_default_na=False)
    assert list(scores) == ["encoder", "grouping", "rule", "member", "seed", "split", "metric", "value"]
    assert ((scores["rule"] == "") != (scores["member"] == "")).all()
    for grouping in "everyone", "clusters":
        rules = set(scores[scores["grouping"] == grouping]["rule"])
        assert rules >= {"majority", "most_confident", "confidence_weighted", "inclusive"}


def test_a_fine_tune_that_fails_fails_its_trial_alone_with_the_reason_shown(first):
    trials = pd.read_csv(first[0] / "trials.csv")
    assert (trials["error"].notna() == (trials["learning_rate"] == 1e30)).all() and trials["error"].notna().any()
    assert re.search(r"learning rate 1e\+30.*failed: .*lower the learning rate", first[2])


def test_if_every_trial_fails_the_sweep_fails(first, study, tmp_path):
    shutil.copytree(first[0] / "fine-tunes", tmp_path / "fine-tunes")
    gamma = pd.read_csv(first[0] / "trials.csv").dropna(subset="error")["focal_gamma"].iloc[0]
    settings = "training.learning_rate=1e30", f"training.focal_gamma={gamma}", "groupings=everyone"
    out, err = finish(start(study, tmp_path, *settings), status=1)
    assert not out and re.search(r"Error: Every trial failed.*lower the learning rate\n$", err)
    assert not (tmp_path / "summary.json").exists()


def test_a_local_run_reaches_and_listens_on_loopback_only(first, study):
    trace = study.parent / "trace"
    if not trace.exists() or not trace.stat().st_size:
        pytest.skip("this needs strace, and Linux's network namespaces")
    lines = [line for line in trace.read_text().splitlines() if "sa_family=AF_INET" in line]
    addresses = {ip_address(re.search(r'(?:inet_addr\(|AF_INET6, )"(.*?)"', line)[1]) for line in lines}
    assert any(" bind(" in line for line in lines) and any(" connect(" in line for line in lines)
    assert {each for each in addresses if not (getattr(each, "ipv4_mapped", None) or each).is_loopback} == set()


def test_the_same_command_trains_nothing_even_in_a_moved_folder(first, study, tmp_path):
    run = shutil.copytree(first[0], tmp_path / "moved")
    before = stored(run)
    finish(start(study, run))
    assert summary(run)["fine_tunes"] == {"trained": 0, "reused": len(before)}
    assert stored(run) == before and not (run / "earlier").exists()
    assert same(run, first[0], "scores.csv", "trials.csv", "predictions.csv")


def test_a_changed_target_or_a_damaged_file_is_trained_again_and_earlier_results_are_kept(first, study, tmp_path):
    run, table = shutil.copytree(first[0], tmp_path / "run"), pd.read_csv(study.parent / "labels.csv")
    table.loc[0, "label"] = {"rude": "fine", "fine": "rude"}[table.loc[0, "label"]]
    table.to_csv(tmp_path / "changed.csv", index=False)
    for name in stored(run):
        os.truncate(run / "fine-tunes" / name, 100)
    before = stored(run)
    finish(start(study, run, f"data.path={tmp_path / 'changed.csv'}", "search.trials=1", "seeds=1"))
    new = {name for name, time in stored(run).items() if before.get(name) != time}
    # The label is in the targets of everyone and of one cluster. The other clusters keep their keys.
    assert len(new - set(before)) == 2 and new & set(before)
    assert summary(run)["fine_tunes"] == {"trained": len(new), "reused": 0}
    assert same(run / "earlier/1", first[0], "summary.json", "scores.csv", "model/model.json")


def test_with_every_test_label_changed_and_through_ctrl_c_and_sigkill_all_choices_are_the_same(first, study, tmp_path):
    table, run = pd.read_csv(study.parent / "labels.csv"), tmp_path / "run"
    table.loc[table["split"] == "test", "label"] = table["label"].map({"rude": "fine", "fine": "rude"})
    table.to_csv(tmp_path / "labels.csv", index=False)
    flipped, finished = f"data.path={tmp_path / 'labels.csv'}", {}
    for stop, after in (signal.SIGINT, 2), (signal.SIGKILL, 7), (signal.SIGKILL, len(stored(first[0])) - 2):
        process = start(study, run, flipped)
        wait_for(lambda after=after: len(stored(run)) >= after)
        children = descendants(process.pid)
        # A terminal sends Ctrl-C to the whole process group.
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        err = process.communicate(timeout=15)[1]
        wait_for(lambda alive=children: not any(p.is_running() and p.status() != "zombie" for p in alive), 20)
        if stop == signal.SIGINT:
            assert process.returncode == 130 and err.endswith("the same command resumes.\n") and "Traceback" not in err
        finished = stored(run) | finished
    finish(start(study, run, flipped))

    assert finished.items() <= stored(run).items() and stored(run).keys() == stored(first[0]).keys()
    assert same(run, first[0], "trials.csv", "predictions.csv", "annotator_predictions.csv", "model/model.json")
    assert same(run, first[0], "model/fine-tune-1/model.safetensors")
    groups = [json.loads((each / "details.json").read_text())["corpus"]["groups"] for each in (run, first[0])]
    assert groups[0] == groups[1]
    winners = [summary(each)["winner"] for each in (run, first[0])]
    assert [key for key in winners[0] if winners[0][key] != winners[1][key]] == ["test", "test_intervals"]


def test_a_time_limit_leaves_the_best_so_far_as_a_whole_result(first, study, tmp_path):
    shutil.copytree(first[0] / "fine-tunes", tmp_path / "fine-tunes")
    out, _ = finish(start(study, tmp_path, "search.time_limit=1s"))
    assert "cut short" in out and 0 < len(pd.read_csv(tmp_path / "trials.csv")) < TRIALS
    assert (tmp_path / "model/model.json").exists() and (tmp_path / "report.html").exists()
