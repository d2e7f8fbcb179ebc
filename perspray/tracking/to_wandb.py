"""Weights & Biases, with all that it would gather by itself turned off."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from perspray.tracking.environment import environment
from perspray.tracking.tracker import TrackedRun, Tracker

SECONDS_TO_UPLOAD = 120
# The console, the command line, a notebook's cells and a git diff can each hold texts or annotators' ids.
_NOTHING_GATHERED = {
    "console": "off",
    "save_code": False,
    "disable_code": True,
    "disable_git": True,
    "disable_job_creation": True,
    "host": "",
    "x_disable_meta": True,
    "x_disable_machine_info": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
}


class WeightsAndBiases(Tracker):
    """`options` are those of `wandb.init` for every run. `variables` give another process the user's settings."""

    title, modules = "Weights & Biases", ("wandb",)

    @contextmanager
    def connected(self) -> Iterator[None]:
        with environment({"WANDB_ERROR_REPORTING": os.environ.get("WANDB_ERROR_REPORTING", "false")}):
            import wandb

            settings = wandb.setup().settings
            is_online = settings.mode not in ("offline", "dryrun", "disabled")
            if is_online and not (wandb.run or wandb.login(prompt=False)):
                raise ValueError("nobody is logged in: run `wandb login`, or set WANDB_MODE=offline")
            patience = {"finish_timeout": SECONDS_TO_UPLOAD, "finish_timeout_raises": True}
            self.options: dict[str, Any] = {
                "project": settings.project or self.experiment,
                "group": self.group,
                "mode": settings.mode,
                "dir": str(Path(settings.root_dir).resolve()),
                "settings": _NOTHING_GATHERED | patience | {"silent": True},
            }
            # These are this process's link to W&B's own service, and the id of a run of the user's.
            not_shared = ("WANDB_SERVICE", "WANDB_RUN_ID")
            self.variables = {
                name: value
                for name, value in os.environ.items()
                if (name.startswith("WANDB_") or name in ("HOME", "NETRC")) and name not in not_shared
            }
            offline = "" if is_online else f", offline in {settings.wandb_dir}"
            self.place = f"the project {self.options['project']}, group {self.group}{offline}"
            yield

    def send(self, run: TrackedRun) -> None:
        import wandb

        # A run that the user has open in a notebook stays open.
        with wandb.init(id=new_id(), name=run.name, config=run.settings, reinit="create_new", **self.options) as sent:
            sent.log(run.scores | ({"report": wandb.Html(run.report.html, inject=False)} if run.report else {}))


def new_id() -> str:
    return uuid4().hex[:16]
