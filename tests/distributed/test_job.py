"""The head's side of `--cluster`, with a stand-in for Ray's job server."""

import json
import shutil
from types import SimpleNamespace

import pytest
from heads import cache_as_gated
from ray.job_submission import JobStatus

from perspray.distributed import job


class JobServer:
    """A job that is asked after shows one more line of its log each time, and ends with the last."""

    def __init__(self):
        self.jobs, self.log, self.asked = [], ["one\n", "two\n", "three\n"], 0

    def list_jobs(self):
        return self.jobs[::-1]

    def submit_job(self, entrypoint, submission_id):
        new = {"submission_id": submission_id, "entrypoint": entrypoint, "start_time": len(self.jobs)}
        self.jobs.append(SimpleNamespace(**new, status=JobStatus.RUNNING))
        return submission_id

    def get_job_status(self, name):
        self.asked += 1
        return JobStatus.RUNNING if self.asked < len(self.log) else JobStatus.SUCCEEDED

    def get_job_logs(self, name):
        return "".join(self.log[: self.asked])


@pytest.fixture
def server(monkeypatch):
    server = JobServer()
    monkeypatch.setattr(job, "JobSubmissionClient", lambda address: server)
    monkeypatch.setattr(job, "_POLL_SECONDS", 0)
    return server


def answer(step, folder):
    folder.mkdir(exist_ok=True)
    job.main(step, folder)
    return json.loads((folder / job.ANSWER).read_text())


def test_a_job_is_submitted_only_if_this_sweep_has_none_running(server, tmp_path):
    assert answer("start", tmp_path / "other") == {"value": "other-1"}
    assert [answer("start", tmp_path / "mine") for _ in range(2)] == [{"value": "mine-1"}] * 2
    server.jobs[-1].status = JobStatus.FAILED
    assert [answer("start", tmp_path / "mine") for _ in range(2)] == [{"value": "mine-2"}] * 2
    assert len(server.jobs) == 3 and f"--out {tmp_path / 'mine/run'}" in server.jobs[-1].entrypoint


def test_following_prints_each_line_once_and_submits_nothing_even_if_the_job_has_ended(server, tmp_path, capsys):
    answer("start", tmp_path / "mine")
    for _ in range(2):
        assert answer("follow", tmp_path / "mine") == {"value": "SUCCEEDED"}
        assert capsys.readouterr().out == "Following the Ray job mine-1.\none\ntwo\nthree\n"
        server.jobs[0].status = JobStatus.SUCCEEDED
    assert len(server.jobs) == 1


def test_ctrl_c_leaves_an_empty_answer(server, tmp_path):
    def interrupt(name):
        raise KeyboardInterrupt

    answer("start", tmp_path)
    server.get_job_logs = interrupt
    assert answer("follow", tmp_path) == {}


def test_a_job_that_the_head_has_forgotten_is_an_error(server, tmp_path):
    assert "restarted" in answer("follow", tmp_path)["error"]


def test_an_encoder_that_cannot_be_fetched_is_missing_until_it_is_sent(server, encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    folder = tmp_path / "mine"
    shutil.copytree(encoder, folder / "input/0/local")
    (folder / job.EXPERIMENT).write_text("encoders: [input/0/local, synthetic/gated]")
    assert answer("fetch", folder) == {"value": ["synthetic/gated"]}
    cache_as_gated(encoder, "synthetic/gated", folder)
    answer("start", folder)
    assert answer("fetch", folder) == {"value": []} and not (folder / job.HUB_FILES).exists()
