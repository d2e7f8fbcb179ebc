"""`python -m perspray.distributed.job STEP FOLDER`: what `remote.py` has a cluster's head do with FOLDER's sweep.

The sweep runs as a Ray job, and so does not end with this process. Any step can be taken again after a lost connection.
A step's answer is written to a file, since its output is a terminal's.
"""

import json
import os
import shlex
import shutil
import sys
import time
from pathlib import Path

import yaml
from ray.job_submission import JobDetails, JobSubmissionClient

from perspray.errors import InputError

EXPERIMENT, RUN, ANSWER, HUB_FILES = "experiment.yaml", "run", "answer.json", "hub"
_DASHBOARD = "http://127.0.0.1:8265"
_POLL_SECONDS = 2


def fetch(folder: Path) -> list[str]:
    """Download the encoders, and return those that the head cannot get, such as gated ones."""
    from perspray.study.encoders import locate

    missing = []
    for name in yaml.safe_load((folder / EXPERIMENT).read_bytes())["encoders"] or []:
        try:
            locate(str(folder / name) if (folder / name).is_dir() else name)
        except InputError:
            missing.append(name)
    return missing


def start(folder: Path) -> str:
    """The name of the sweep's job, which is submitted unless it is running already."""
    if (folder / HUB_FILES).is_dir():
        from huggingface_hub import constants

        # In the cache, an encoder that was sent keeps its name in the results, and need not be sent again.
        shutil.copytree(folder / HUB_FILES, constants.HF_HUB_CACHE, dirs_exist_ok=True)
        shutil.rmtree(folder / HUB_FILES)
    client = JobSubmissionClient(_DASHBOARD)
    jobs = _jobs(client, folder)
    if jobs and not jobs[-1].status.is_terminal():
        return jobs[-1].submission_id
    command = [sys.executable, "-m", "perspray.sweep", str(folder / EXPERIMENT), "--out", str(folder / RUN)]
    name = f"{folder.name}-{len(jobs) + 1}"
    return client.submit_job(entrypoint=f"{shlex.join(command)} > /dev/null", submission_id=name)


def follow(folder: Path) -> str:
    """Print the latest job's log until it ends, and return its status."""
    client = JobSubmissionClient(_DASHBOARD)
    jobs = _jobs(client, folder)
    if not jobs:
        raise RuntimeError("it no longer knows the job, so Ray has been restarted there")
    name, shown = jobs[-1].submission_id, 0
    print(f"Following the Ray job {name}.", flush=True)
    while True:
        status, lines = client.get_job_status(name), client.get_job_logs(name)
        print(lines[shown:], end="", flush=True)
        shown = len(lines)
        if status.is_terminal():
            return str(status.value)
        time.sleep(_POLL_SECONDS)


def _jobs(client: JobSubmissionClient, folder: Path) -> list[JobDetails]:
    """This sweep's, from first to last."""
    own = [job for job in client.list_jobs() if (job.submission_id or "").startswith(f"{folder.name}-")]
    return sorted(own, key=lambda job: job.start_time)


def main(step: str, folder: Path) -> None:
    """The answer has a `value` or an `error`, or after Ctrl-C neither."""
    answer: dict[str, object]
    try:
        answer = {"value": {"fetch": fetch, "start": start, "follow": follow}[step](folder)}
    except KeyboardInterrupt:
        answer = {}
    except Exception as error:
        answer = {"error": f"{type(error).__name__}: {error}"}
    (folder / ANSWER).write_text(json.dumps(answer))


if __name__ == "__main__":
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    main(sys.argv[1], Path(sys.argv[2]).resolve())
