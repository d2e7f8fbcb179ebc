"""What `--cluster` makes of all that can go wrong. `test_scaling_from_zero.py` has a sweep that goes well."""

import json
import os
import tempfile

import pytest
from botocore.exceptions import ClientError, EndpointConnectionError
from heads import REVISION, TOKEN, FolderHead, OneHead, cache_as_gated, write_program
from samples import experiment
from sweeps import contents

from perspray.distributed.head import Head
from perspray.distributed.remote import sweep_on_cluster
from perspray.errors import InputError, SweepError
from perspray.runs.store import Store
from perspray.training.spec import Diverged

KEY = "a" * 32
LOST = "connection to the cluster was lost"
# In place of `python -m perspray.distributed.job STEP FOLDER`.
JOB = """
import json, pathlib, shutil, sys
step, folder, home = sys.argv[3], pathlib.Path(sys.argv[4]), pathlib.Path.home()
if step == "follow" and (home / "trained").exists():
    shutil.copytree(home / "trained", folder / "run/fine-tunes", dirs_exist_ok=True)
(folder / "answer.json").write_text(json.dumps(json.loads((home / "answers").read_text())[step]))
"""


@pytest.fixture
def head(tmp_path, monkeypatch, capfd):
    head = FolderHead(tmp_path / "head", {"PATH": f"{tmp_path / 'head/bin'}:{os.environ['PATH']}"})
    write_program(head.bin / "python", JOB)
    monkeypatch.setenv("PATH", f"{head.bin}:{os.environ['PATH']}")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("perspray.distributed.head._SECONDS_BETWEEN_TRIES", 0)
    return head


@pytest.fixture
def sweep(head, tmp_path, labels_csv):
    """Sends a sweep to a head whose job fails, unless its steps are given other answers."""

    def run(encoder="synthetic/open", **answers):
        usual = {"fetch": {"value": []}, "start": {"value": "job"}, "follow": {"value": "FAILED"}}
        (head.home / "answers").write_text(json.dumps(usual | answers))
        (tmp_path / "run/fine-tunes").mkdir(parents=True)
        settings = experiment(data__path=str(labels_csv), encoders=encoder)
        sweep_on_cluster(settings, "study", head.file, tmp_path / "run")

    return run


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ([("job start", 127)], r"job start \S+` failed on the head: exit status 127"),
        ([("job follow", 1)], r"job follow \S+` failed on the head: exit status 1,"),
        ([("rsync --server", 12)] * 2, "Copying to the head failed: rsync ended with status 12"),
    ],
)
def test_a_failure_on_the_head_is_named_at_once_and_not_called_a_lost_connection(head, sweep, capfd, faults, message):
    head.fail(*faults)
    with pytest.raises(SweepError, match=message):
        sweep()
    assert head.times_asked(faults[0][0]) == len(faults) and LOST not in capfd.readouterr().err


def test_through_lost_connections_one_job_is_followed_and_its_fine_tunes_come_back(head, sweep, tmp_path, capfd):
    (head.home / "trained").mkdir()
    Store(head.home / "trained").save(KEY, Diverged("why"))
    head.fail(("rsync --server", 12), ("(true)", 255), ("job follow", 255), ("job follow", 255), ("--sender", 255))
    with pytest.raises(SweepError, match="The job ended as FAILED"):
        sweep()
    assert (head.times_asked("job start"), head.times_asked("job follow")) == (1, 3)
    # The last loss is over by the next try, and is not mentioned.
    assert capfd.readouterr().err.count(LOST) == 3
    assert list(contents(tmp_path / "run")) == [f"fine-tunes/{KEY}.npz"]


def test_a_full_disk_is_named(head, sweep):
    write_program(head.bin / "rsync", "import sys; sys.exit(0 if '--version' in sys.argv else 11)")
    with pytest.raises(SweepError, match=r"Copying to the head failed: .*disk may be full"):
        sweep()


def test_a_connection_that_stays_down_ends_with_how_to_go_on(head, sweep):
    head.fail(*[("mkdir", 255)] * 20)
    with pytest.raises(SweepError, match=r"cannot be reached\. The same command follows the sweep again"):
        sweep()


@pytest.mark.parametrize(("status", "message"), [(255, "Has `ray up` run"), (127, "needs rsync on the head")])
def test_a_head_that_is_down_or_lacks_rsync_is_refused_before_anything_is_sent(head, sweep, status, message):
    head.fail(("rsync --version", status))
    with pytest.raises(InputError, match=message):
        sweep()
    assert head.times_asked("") == 1


def test_a_cloud_that_is_out_of_reach_is_asked_again_and_one_that_refuses_is_not(head, monkeypatch):
    errors = [EndpointConnectionError(endpoint_url="none"), ClientError({"Error": {"Code": "RequestExpired"}}, "Ask")]

    def refuse(*_):
        raise errors.pop(0)

    reached = Head(head.file)
    monkeypatch.setattr(OneHead, "non_terminated_nodes", refuse)
    with pytest.raises(SweepError, match="RequestExpired"):
        reached.run("true")


def test_a_steps_own_error_is_passed_on(sweep):
    with pytest.raises(SweepError, match=r"could not start the job \(ConnectionError: no dashboard\)"):
        sweep(start={"error": "ConnectionError: no dashboard"})


def test_ctrl_c_on_the_head_is_ctrl_c_here(sweep):
    with pytest.raises(KeyboardInterrupt):
        sweep(follow={})


@pytest.mark.parametrize("is_gated", [True, False])
def test_only_an_encoder_that_the_head_cannot_get_is_sent_and_never_the_token(
    head, sweep, encoder, tmp_path, monkeypatch, is_gated
):
    cache_as_gated(encoder, "synthetic/gated", tmp_path / "hf")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hf/hub"))
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    with pytest.raises(SweepError, match="The job ended"):
        sweep("synthetic/gated", fetch={"value": ["synthetic/gated"] if is_gated else []})
    snapshot = head.home / ".perspray/sweep-study/hub/models--synthetic--gated/snapshots" / REVISION
    assert contents(snapshot) == (contents(encoder) if is_gated else {})
    assert not head.files_with(TOKEN) and not head.times_asked(TOKEN)


def test_on_windows_nothing_is_sent(head, sweep, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SweepError, match="WSL"):
        patch.setattr("sys.platform", "win32")
        sweep()
    assert not (head.folder / "commands").exists()
