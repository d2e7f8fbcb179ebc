"""Each tracker's real library, on a local store. No test here reaches another machine."""

import json
import os
import re
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from engines import without_ray
from samples import annotations
from sweeps import contents

import perspray
from perspray import pipeline
from perspray.distributed.runtime import on_this_machine_only
from perspray.experiment import resolve

# The highest rate diverges, and the other two race over two rungs.
SETTINGS = {
    "name": "study",
    "groupings": ["everyone", "traits"],
    "training": {"learning_rate": [1e-2, 2e-2, 1e30], "focal_gamma": 0, "epochs": 7, "precision": "fp32"},
    "search": {"trials": 3, "max_gpus": 0},
}
LABELS = annotations(400)
# A perspective's name can be an annotator's too.
LABELS["camp"] = LABELS["camp"].map({"food": "synthetic-1", "sport": "synthetic-2", "music": "synthetic-3"})
LABELS["label"] = LABELS["label"].map({"rude": "so rude!", "fine": "just fine"})
PRIVATE = {word for column in ("text", "annotator", "item", "label") for word in LABELS[column]}


def private_words_in(folder):
    stored = b"\n".join([*contents(folder).values(), *map(str.encode, contents(folder))])
    assert b"winner" in stored
    return {word for word in PRIVATE if word.encode() in stored}


@pytest.fixture(scope="module")
def finished(tmp_path_factory, encoder):
    """A run that was made with no tracking."""
    with without_ray():
        out = tmp_path_factory.mktemp("finished")
        return perspray.run_sweep(LABELS, out, SETTINGS | {"encoders": str(encoder)}, quiet=True)


@pytest.fixture
def sweep(finished, encoder, tmp_path, monkeypatch):
    """Runs that sweep again in `run/`, with more settings. The working directory is `here/`, and the home is new."""
    for name in [name for name in os.environ if name.startswith(("MLFLOW_", "WANDB_", "NETRC", "XDG_CONFIG"))]:
        monkeypatch.delenv(name)
    for name in "home", "here":
        (tmp_path / name).mkdir()
    # Ray keeps the first token that a process has used, so a new home must not bring a new one.
    with on_this_machine_only():
        token = os.environ.get("RAY_AUTH_TOKEN_PATH")
    if token:
        monkeypatch.setenv("RAY_AUTH_TOKEN_PATH", token)
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    shutil.copytree(finished.folder, tmp_path / "run")

    def run(**settings):
        return perspray.run_sweep(
            LABELS, tmp_path / "run", SETTINGS | {"encoders": str(encoder)} | settings, quiet=True
        )

    yield run
    if "wandb" in sys.modules:
        sys.modules["wandb"].teardown()


def by_name(run):
    return {f"encoder-{row.grouping}-{row.trial}": row for row in run.trials.itertuples()}


def check_that_only_tracking_changed(run, finished):
    assert set(run.trials["state"]) == {"finished", "stopped", "failed"}
    assert run.summary["fine_tunes"]["trained"] == 0 and not (run.folder / "earlier").exists()
    assert run.scores.equals(finished.scores)


def mlflow_runs(folder):
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{folder}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("study").experiment_id])
    assert len({each.info.run_name for each in runs}) == len(runs)
    return client, {each.info.run_name: each for each in runs}


@pytest.mark.cluster
def test_mlflow_gets_each_trial_the_winner_and_a_report_with_nothing_private(sweep, finished, encoder):
    run = sweep(tracking="mlflow")

    check_that_only_tracking_changed(run, finished)
    client, runs = mlflow_runs(Path.cwd())
    assert runs.keys() == {"winner", *by_name(run)}
    assert len({each.data.tags["sweep"] for each in runs.values()}) == 1
    for name, trial in by_name(run).items():
        assert float(runs[name].data.params["learning_rate"]) == trial.learning_rate
        assert runs[name].info.status == ("FAILED" if trial.state == "failed" else "FINISHED")
        history = client.get_metric_history(runs[name].info.run_id, "cross_entropy")
        assert [each.step for each in history] == {"finished": [33, 100], "stopped": [33], "failed": []}[trial.state]
        assert not history or history[-1].value == pytest.approx(trial.score)
    for split in "validation", "test":
        assert runs["winner"].data.metrics[f"{split}/macro_f1"] == run.summary["winner"][split]["macro_f1"]
    (page,) = Path.cwd().rglob("report.html")
    assert f"{run.summary['winner']['test']['cross_entropy']:.3f}" in page.read_text()
    assert private_words_in(Path.cwd()) == set()
    assert not any(str(encoder).encode() in each for each in contents(Path.cwd()).values())
    assert "MLFLOW_TRACKING_URI" not in os.environ


@pytest.mark.cluster
def test_tensorboard_gets_each_trial_the_winner_and_a_report_with_nothing_private(sweep, finished):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.plugins.hparams.metadata import SESSION_START_INFO_TAG, parse_session_start_info_plugin_data

    run = sweep(tracking="tensorboard")

    check_that_only_tracking_changed(run, finished)
    (group,) = (run.folder / "tensorboard").iterdir()
    events = {folder.name: EventAccumulator(str(folder)).Reload() for folder in group.iterdir()}
    assert events.keys() == {"winner", *by_name(run)}
    for name, trial in by_name(run).items():
        if trial.state != "failed":
            last = events[name].Scalars("ray/tune/cross_entropy")[-1]
            assert (last.step, last.value) == (round(100 * trial.share_of_training), pytest.approx(trial.score))
            start = events[name].PluginTagToContent("hparams")[SESSION_START_INFO_TAG]
            settings = parse_session_start_info_plugin_data(start).hparams
            assert settings["learning_rate"].number_value == pytest.approx(trial.learning_rate)
            assert settings["state"].string_value == trial.state
    score = run.summary["winner"]["test"]["cross_entropy"]
    assert events["winner"].Scalars("test/cross_entropy")[0].value == pytest.approx(score)
    assert f"{score:.3f}".encode() in events["winner"].Tensors("report/text_summary")[0].tensor_proto.string_val[0]
    assert private_words_in(group) == set()


def wandb_records(path):
    """An offline run's file is a header of 7 bytes, and then a LevelDB log of protocol buffers."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, place, parts, records = path.read_bytes(), 7, b"", []
    while place + 7 <= len(data):
        if (left_in_block := -place % 2**15) < 7:
            place += left_in_block
        length, kind = struct.unpack_from("<4xHB", data, place)
        parts, place = parts + data[place + 7 : place + 7 + length], place + 7 + length
        # A whole record, or the last part of one.
        if kind in (1, 4):
            records.append(Record.FromString(parts))
            parts = b""
    return records


def as_dict(items):
    return {item.key or "/".join(item.nested_key): json.loads(item.value_json) for item in items}


@pytest.mark.cluster
def test_wandb_gets_each_trial_the_winner_and_a_report_and_gathers_nothing_itself(
    sweep, finished, tmp_path, monkeypatch
):
    # The user's settings are in their home, which Ray's processes do not have.
    (tmp_path / "home/.config/wandb").mkdir(parents=True)
    (tmp_path / "home/.config/wandb/settings").write_text("[default]\nentity = our-team\n")
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_SAVE_CODE", "true")
    # A text is on the command line, in the script and in a change that git has not committed.
    script = Path("script.py")
    script.touch()
    git = "git init -q && git add . && git -c user.name=a -c user.email=a@example.org commit -qm a"
    subprocess.run(git, shell=True, check=True)
    script.write_text(f"# {LABELS['text'][0]}")
    monkeypatch.setenv("WANDB_PROGRAM", str(script.resolve()))
    monkeypatch.setattr(sys, "argv", [str(script), LABELS["text"][1]])

    run = sweep(tracking="wandb")

    check_that_only_tracking_changed(run, finished)
    sent = {}
    for path in Path("wandb").glob("offline-run-*/*.wandb"):
        records = wandb_records(path)
        start = next(each.run for each in records if each.HasField("run"))
        assert (start.entity, start.project, start.host) == ("our-team", "study", "")
        assert not start.git.commit and any(each.HasField("exit") for each in records)
        kinds = {each.WhichOneof("record_type") for each in records}
        assert not kinds & {"output", "output_raw", "stats", "artifact"}
        history = [as_dict(each.history.item) for each in records if each.HasField("history")]
        files = [file for file in (path.parent / "files").rglob("*") if file.is_file()]
        sent[start.display_name] = as_dict(start.config.update), history, files
        assert socket.gethostname() not in [each.environment.host for each in records]
    assert sent.keys() == {"winner", *by_name(run)}
    for name, trial in by_name(run).items():
        settings, history, files = sent[name]
        assert (settings["learning_rate"], settings["state"], files) == (trial.learning_rate, trial.state, [])
        assert [row["_step"] for row in history] == {"finished": [33, 100], "stopped": [33], "failed": []}[trial.state]
        assert not history or history[-1]["cross_entropy"] == pytest.approx(trial.score)
    _, (scores,), (page,) = sent["winner"]
    assert scores["test/macro_f1"] == run.summary["winner"]["test"]["macro_f1"]
    assert f"{scores['test/cross_entropy']:.3f}" in page.read_text()
    assert private_words_in(Path("wandb")) == set()


@pytest.mark.cluster
@pytest.mark.slow
def test_a_tracker_that_fails_midway_is_reported_once_and_the_sweep_goes_on(
    sweep, finished, tmp_path, monkeypatch, capsys
):
    from mlflow import MlflowClient

    homes, log_metric = [], MlflowClient.log_metric

    def fail_after_a_while(*arguments, **options):
        homes.append(os.environ["HOME"])
        if len(homes) > 4:
            raise ConnectionError("the server went away")
        return log_metric(*arguments, **options)

    monkeypatch.setattr(MlflowClient, "log_metric", fail_after_a_while)

    check_that_only_tracking_changed(sweep(tracking="mlflow"), finished)

    # The user's home is where MLflow looks for credentials.
    assert homes == [str(tmp_path / "home")] * 5
    assert capsys.readouterr().err.count("did not get all the trials (ConnectionError: the server went away)") == 1
    runs = mlflow_runs(Path.cwd())[1]
    assert runs["winner"].data.metrics and "RUNNING" not in {each.info.status for each in runs.values()}


@pytest.mark.cluster
@pytest.mark.slow
def test_a_trial_that_wandb_refuses_in_another_process_is_reported(sweep, finished, monkeypatch, capsys):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setattr(
        "perspray.distributed.callbacks.ShownTrial.trial_id", property(lambda _: "a/b", lambda *_: None), raising=False
    )

    check_that_only_tracking_changed(sweep(tracking="wandb"), finished)

    assert re.fullmatch(r"Weights & Biases did not get all the trials \(.*Run ID.*\n", capsys.readouterr().err)
    assert len(list(Path("wandb").glob("offline-run-*/files/**/*.html"))) == 1


def test_a_tracker_that_fails_at_the_end_leaves_the_results(sweep, finished, monkeypatch, capsys):
    def fail(*_):
        raise OSError("no space left")

    monkeypatch.setattr("tensorboardX.SummaryWriter", fail)
    with without_ray():
        run = sweep(tracking="tensorboard")
    check_that_only_tracking_changed(run, finished)
    assert "TensorBoard did not get the winner (OSError: no space left)" in capsys.readouterr().err


def test_the_full_report_is_sent_only_on_request_and_winner_yaml_does_not_inherit_that(sweep, capsys):
    with without_ray():
        run = sweep(tracking="tensorboard", tracking_report="full")
    (page,) = (run.folder / "tensorboard").rglob("report.html")
    assert page.read_bytes() == (run.folder / "report.html").read_bytes()
    found = private_words_in(run.folder / "tensorboard")
    assert found & set(LABELS["text"]) and found & set(LABELS["annotator"])
    assert "quotes texts and names annotators" in capsys.readouterr().err
    assert "tracking_report: scores" in (run.folder / "winner.yaml").read_text()


def test_with_a_cluster_file_this_machine_sends_everything_once_the_results_are_back(
    finished, sweep, encoder, tmp_path, monkeypatch
):
    there = []
    monkeypatch.setattr("perspray.distributed.remote.sweep_on_cluster", lambda experiment, *_: there.append(experiment))
    experiment = resolve({}, SETTINGS | {"encoders": str(encoder), "tracking": "mlflow"})

    pipeline.sweep(experiment, tmp_path / "run", LABELS, quiet=True, cluster=Path("cluster.yaml"))

    assert [each.tracking for each in there] == [None]
    runs = mlflow_runs(Path.cwd())[1]
    assert runs.keys() == {"winner", *by_name(finished)}
    for name, trial in by_name(finished).items():
        assert runs[name].data.params["state"] == trial.state
        assert runs[name].data.metrics.get("cross_entropy") == (None if pd.isna(trial.score) else trial.score)
    assert private_words_in(Path.cwd()) == set()


def test_nothing_is_tracked_by_default_or_with_none(sweep, tmp_path):
    with without_ray():
        sweep()
        sweep(tracking="none")
    assert not list(Path.cwd().iterdir()) and not (tmp_path / "run/tensorboard").exists()


@pytest.mark.parametrize("tracker, module", [("mlflow", "mlflow"), ("wandb", "wandb"), ("tensorboard", "tensorboardX")])
def test_a_missing_library_gives_the_install_command_before_anything_is_read(
    tracker, module, cli, tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, module, None)
    status, _, err = cli("sweep", "demo", "--out", tmp_path / "run", "--set", f"tracking={tracker}")
    assert status == 2 and f"pip install 'perspray[{tracker}]'" in err
    assert not (tmp_path / "run").exists()


def test_a_tracker_that_cannot_be_used_stops_the_sweep_before_it_trains(sweep, tmp_path, monkeypatch):
    monkeypatch.setattr("perspray.distributed.engine.ray_engine", None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nonsense://store")
    with pytest.raises(perspray.InputError, match=r"MLflow cannot be used .*nonsense.*tracking=none"):
        sweep(tracking="mlflow")
    # With no credentials W&B calls no server, and this one is not W&B's in any case.
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.getsockname()[1]}")
        with pytest.raises(perspray.InputError, match="wandb login"):
            sweep(tracking="wandb")
    (tmp_path / "run/tensorboard").write_text("mine")
    with pytest.raises(perspray.InputError, match="tensorboard is a file"):
        sweep(tracking="tensorboard")


def test_the_libraries_telemetry_is_turned_off(sweep, monkeypatch):
    seen = {}

    def stop_here(*_):
        seen.update(os.environ)
        raise RuntimeError

    # Both are imported with their telemetry off, and then get no further than their first call.
    monkeypatch.setattr("mlflow.get_tracking_uri", stop_here)
    monkeypatch.setattr("wandb.setup", stop_here)
    for tracker, switch in ("mlflow", "MLFLOW_DISABLE_TELEMETRY"), ("wandb", "WANDB_ERROR_REPORTING"):
        off = os.environ[switch]
        monkeypatch.delenv(switch)
        with pytest.raises(perspray.InputError):
            sweep(tracking=tracker)
        assert seen[switch] == off and switch not in os.environ
