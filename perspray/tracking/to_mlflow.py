"""MLflow. Its client, unlike `mlflow.start_run`, records no user name, script or git commit."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from perspray.tracking.environment import environment
from perspray.tracking.tracker import TrackedRun, Tracker

_UNLESS_SET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    # Standard output is for the results.
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # Tune waits for each call. With MLflow's own limits, a server that is down would hold it for minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}


class MLflow(Tracker):
    """`uri` is the store, and `experiment` the name of the MLflow experiment."""

    title, modules = "MLflow", ("mlflow",)

    @property
    def tags(self) -> dict[str, str]:
        return {"sweep": self.group}

    @contextmanager
    def connected(self) -> Iterator[None]:
        variables = {name: os.environ.get(name, value) for name, value in _UNLESS_SET.items()}
        with environment(variables | {"MLFLOW_TRACKING_URI": os.environ.get("MLFLOW_TRACKING_URI")}):
            import mlflow

            logger = logging.getLogger("mlflow")
            level = logger.level
            logger.setLevel(logging.WARNING)
            try:
                self._open_experiment()
                yield
            finally:
                logger.setLevel(level)
                # Tune's callback sets this for the whole process. A user's own choice is in the variable too.
                mlflow.set_tracking_uri(None)

    def send(self, run: TrackedRun) -> None:
        from mlflow.entities import Metric, Param

        run_id = self._client.create_run(self._experiment_id, tags=self.tags, run_name=run.name).info.run_id
        now = int(time.time() * 1000)
        metrics = [Metric(name, value, now, step=0) for name, value in run.scores.items()]
        self._client.log_batch(run_id, metrics, [Param(name, str(value)) for name, value in run.settings.items()])
        if run.report:
            self._client.log_text(run_id, run.report.html, "report.html")
        self._client.set_terminated(run_id)

    def _open_experiment(self) -> None:
        import mlflow

        self.uri = mlflow.get_tracking_uri()
        self._client = mlflow.MlflowClient(self.uri)
        # Tune's callback heeds this variable before any name.
        if chosen := os.environ.get("MLFLOW_EXPERIMENT_ID"):
            self.experiment = self._client.get_experiment(chosen).name
        else:
            self.experiment = os.environ.get("MLFLOW_EXPERIMENT_NAME") or self.experiment
        found = self._client.get_experiment_by_name(self.experiment)
        if found and found.lifecycle_stage != "active":
            raise ValueError(f'the experiment "{self.experiment}" was deleted: restore it, or set another name')
        self._experiment_id = found.experiment_id if found else self._client.create_experiment(self.experiment)
        # The address is not shown, since it can hold a password.
        self.place = f"the experiment {self.experiment}, with the tag sweep={self.group}"
