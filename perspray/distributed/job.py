"""`python -m perspray.distributed.job FOLDER`, on a cluster's head: run FOLDER's sweep as a Ray job, and follow it.

The job does not end with this process, and a second call follows the job that the first one began.
"""

import shlex
import sys
import time
from pathlib import Path

from ray.job_submission import JobSubmissionClient

DETACHED = "DETACHED"
_DASHBOARD = "http://127.0.0.1:8265"


def follow(folder: Path, again: bool) -> str:
    """The job's last status. With `again`, the connection was lost, and a job that ended meanwhile is the answer."""
    client = JobSubmissionClient(_DASHBOARD)
    own = [job for job in client.list_jobs() if (job.submission_id or "").startswith(f"{folder.name}-")]
    last = max(own, key=lambda job: job.start_time, default=None)
    if last and (again or not last.status.is_terminal()):
        name = last.submission_id
    else:
        command = [
            sys.executable,
            "-m",
            "perspray.sweep",
            str(folder / "experiment.yaml"),
            "--out",
            str(folder / "run"),
        ]
        name = f"{folder.name}-{len(own) + 1}"
        client.submit_job(entrypoint=f"{shlex.join(command)} > /dev/null", submission_id=name)
    print(f"Following the Ray job {name}.", flush=True)
    shown = 0
    try:
        while True:
            status, lines = client.get_job_status(name), client.get_job_logs(name)
            print(lines[shown:], end="", flush=True)
            shown = len(lines)
            if status.is_terminal():
                return str(status.value)
            time.sleep(2)
    except KeyboardInterrupt:
        return DETACHED


if __name__ == "__main__":
    place = Path(sys.argv[1]).resolve()
    (place / "status").write_text(follow(place, again="--again" in sys.argv))
