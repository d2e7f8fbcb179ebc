"""Whole sweeps, as a user runs them, on a Ray that they start themselves."""

import json
import os
import re
import shutil
import signal
from ipaddress import ip_address

import pandas as pd
import pytest
from engines import without_ray
from nodes import descendants, kill, wait_for
from sweeps import TRIALS, finish, start

import perspray

pytestmark = pytest.mark.cluster


def summary(run):
    return json.loads((run / "summary.json").read_text())


def stored(run):
    return {path.name: path.stat().st_mtime_ns for path in (run / "fine-tunes").glob("*.npz")}


def same(run, other, *names):
    return all((run / name).read_bytes() == (other / name).read_bytes() for name in names)


def test_a_sweep_searches_every_setting_and_prints_none_of_rays_noise(first):
    run, out, err = first
    trials = pd.read_csv(run / "trials.csv")
    assert len(trials) == TRIALS and (trials[["learning_rate", "focal_gamma", "clusters"]].nunique() > 1).all()
    assert err.startswith("Running on this machine: 0 GPUs")
    assert [line for line in err.splitlines()[2:] if not re.match(r"  \w|A first|\[\d+/8\] |\d+/8 trials", line)] == []
    assert out.startswith("This model, at its threshold") and "with the grouping clusters" in out
    scores = pd.read_csv(run / "scores.csv", keep_default_na=False)
    assert list(scores) == ["encoder", "grouping", "rule", "member", "seed", "split", "metric", "value"]
    assert ((scores["rule"] == "") != (scores["member"] == "")).all()
    for grouping in "everyone", "clusters":
        rules = set(scores[scores["grouping"] == grouping]["rule"])
        assert rules >= {"majority", "most_confident", "confidence_weighted", "inclusive"}


def test_tune_stops_the_trials_that_lose_at_a_rung(first):
    run, _, err = first
    for _, trials in pd.read_csv(run / "trials.csv").groupby("grouping"):
        assert set(trials["state"]) == {"finished", "stopped", "failed"}
        assert ((trials["share_of_training"] == 1) == (trials["state"] == "finished")).all()
    assert err.index("A first result") < err.index("Stopped")


def test_a_fine_tune_that_fails_fails_its_trial_alone_with_the_reason_shown(first):
    trials = pd.read_csv(first[0] / "trials.csv")
    assert (trials["error"].notna() == (trials["learning_rate"] == 1e30)).all() and trials["error"].notna().any()
    assert re.search(r"learning rate 1e\+30.*failed: .*lower the learning rate", first[2])


def test_if_every_trial_fails_the_sweep_fails(study, tmp_path, cli):
    settings = "--set", "training.learning_rate=[1e30, 2e30]", "--set", "groupings=everyone"
    with without_ray():
        status, out, err = cli("sweep", study, "--out", tmp_path, *settings)
    assert (status, out) == (1, "") and re.search(r"Error: Every trial failed.*lower the learning rate\n$", err)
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
    systems = summary(run)["systems"]
    assert systems == summary(first[0])["systems"] and all(each["seconds"] > 0 for each in systems)
    assert [(each["grouping"], each["seeds"], each["fine_tunes"]) for each in systems] == [
        ("everyone", 2, 2),
        ("clusters", 2, 2 * systems[1]["settings"]["clusters"]),
    ]
    assert stored(run) == before and not (run / "earlier").exists()
    assert same(run, first[0], "scores.csv", "trials.csv", "predictions.csv")


def test_a_changed_target_or_a_damaged_file_is_trained_again_and_earlier_results_are_kept(first, study, tmp_path):
    run, table = shutil.copytree(first[0], tmp_path / "run"), pd.read_csv(study.parent / "labels.csv")
    table.loc[0, "label"] = {"rude": "fine", "fine": "rude"}[table.loc[0, "label"]]
    table.to_csv(tmp_path / "changed.csv", index=False)
    for name in stored(run):
        os.truncate(run / "fine-tunes" / name, 100)
    before = stored(run)
    winner = summary(run)["winner"]["settings"]
    fixed = {f"training.{key}": winner[key] for key in ("learning_rate", "focal_gamma")}
    changed = {"data.path": str(tmp_path / "changed.csv"), "groupings": "clusters", "seeds": 1}
    with without_ray():
        perspray.run_sweep(study, run, changed | fixed | {"clusters": winner["clusters"]}, quiet=True)
    new = {name for name, time in stored(run).items() if before.get(name) != time}
    # The label is in the targets of one cluster. The others keep their keys.
    assert (len(new - set(before)), len(new & set(before))) == (1, winner["clusters"] - 1)
    assert summary(run)["fine_tunes"] == {"trained": len(new), "reused": 0}
    assert same(run / "earlier/1", first[0], "summary.json", "scores.csv", "model/model.json")


@pytest.mark.slow
def test_with_every_test_label_changed_and_through_ctrl_c_and_sigkill_all_choices_are_the_same(first, study, tmp_path):
    table, run = pd.read_csv(study.parent / "labels.csv"), tmp_path / "run"
    table.loc[table["split"] == "test", "label"] = table["label"].map({"rude": "fine", "fine": "rude"})
    table.to_csv(tmp_path / "labels.csv", index=False)
    flipped, finished = f"data.path={tmp_path / 'labels.csv'}", {}
    moments = [
        (signal.SIGKILL, lambda: descendants(process.pid, "raylet")),
        (signal.SIGINT, lambda: len(stored(run)) >= 3),
        (signal.SIGKILL, lambda: len(stored(run)) >= len(stored(first[0])) - 3),
    ]
    for stop, moment in moments:
        process = start(study, run, flipped)
        wait_for(moment)
        children = descendants(process.pid)
        if stop == signal.SIGINT:
            # A terminal sends Ctrl-C to the whole process group.
            os.killpg(process.pid, stop)
            err = process.communicate(timeout=15)[1]
            assert process.returncode == 130 and err.endswith("the same command resumes.\n") and "Traceback" not in err
            wait_for(lambda own=children: not any(p.is_running() and p.status() != "zombie" for p in own), 10)
        else:
            process.kill()
            process.wait()
        kill(children)
        finished = stored(run) | finished
    finish(start(study, run, flipped))

    assert finished.items() <= stored(run).items() and stored(run).keys() == stored(first[0]).keys()
    assert same(run, first[0], "trials.csv", "predictions.csv", "annotator_predictions.csv", "model/model.json")
    assert same(run, first[0], "model/fine-tune-1/weights.safetensors")
    groups = [json.loads((each / "details.json").read_text())["corpus"]["groups"] for each in (run, first[0])]
    assert groups[0] == groups[1]
    winners = [summary(each)["winner"] for each in (run, first[0])]
    assert [key for key in winners[0] if winners[0][key] != winners[1][key]] == ["test", "test_intervals"]
