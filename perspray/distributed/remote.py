"""`--cluster`: send a sweep and its data to a cluster that `ray up` made, and bring the results back."""

import contextlib
import json
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import yaml

from perspray.console import say
from perspray.distributed.head import Head
from perspray.distributed.job import ANSWER, EXPERIMENT, HUB_FILES, RUN
from perspray.distributed.runtime import refuse_windows
from perspray.errors import SweepError
from perspray.experiment import change_paths
from perspray.runs.atomic import PARTIAL, link_or_copy, write_text
from perspray.runs.folder import FINE_TUNES
from perspray.runs.publish import publishing
from perspray.runs.record import Record
from perspray.runs.store import Store
from perspray.settings import Experiment
from perspray.study.encoders import locate


def sweep_on_cluster(experiment: Experiment, study: str, cluster: Path, out: Path) -> None:
    """All goes over SSH, so the cluster's dashboard stays closed to the network. `out` is locked by the caller."""
    refuse_windows()
    name = re.sub(r"[^A-Za-z0-9_]+", "-", experiment.name)
    there = f"~/.perspray/{name}-{study[:8]}"
    say(f"Running on the Ray cluster of {cluster}, in {there}.", stderr=True)
    with tempfile.TemporaryDirectory(PARTIAL, ".", out) as temporary, contextlib.redirect_stdout(sys.stderr):
        head, scratch = Head(cluster), Path(temporary).resolve()
        sent, back = scratch / "sent", scratch / "back"
        origins = _bundle(experiment, sent)
        for stored in Store(out / FINE_TUNES).files():
            link_or_copy(stored, sent / RUN / FINE_TUNES / stored.name)
        head.run(f"mkdir -p -m 700 ~/.perspray && mkdir -p {there}/{RUN}/{FINE_TUNES}")
        head.send(f"{sent}/", f"{there}/")
        for encoder in _take_step(head, "fetch", there, scratch):
            say(f"The head cannot download {encoder}, and gets its files from this machine.", stderr=True)
            _copy_from_cache(encoder, scratch / HUB_FILES)
            head.send(f"{scratch / HUB_FILES}/", f"{there}/{HUB_FILES}/")
        _take_step(head, "start", there, scratch)
        status = _take_step(head, "follow", there, scratch)
        head.fetch(f"{there}/{RUN}/", f"{back}/")
        for stored in Store(back / FINE_TUNES).files():
            stored.replace(out / FINE_TUNES / stored.name)
        if status != "SUCCEEDED":
            raise SweepError(f"The job ended as {status}; its log is above. Its finished fine-tunes are in {out}.")
        _take_results(back, out, study, origins)


def _take_step(head: Head, step: str, there: str, scratch: Path) -> Any:
    """Run the function of this name in `job.py`, on the head."""
    head.run(f"python -m perspray.distributed.job {step} {there}")
    head.fetch(f"{there}/{ANSWER}", f"{scratch}/")
    answer = json.loads((scratch / ANSWER).read_bytes())
    # rsync would take a later answer of the same size and second for this one.
    (scratch / ANSWER).unlink()
    if "error" in answer:
        raise SweepError(f"The head could not {step} the job ({answer['error']}). The same command tries again.")
    if "value" not in answer:
        raise KeyboardInterrupt
    return answer["value"]


def _copy_from_cache(encoder: str, cache: Path) -> None:
    """Make `cache` a cache of the hub that holds this encoder's files. The user's token is not among them."""
    snapshot = locate(encoder)
    model = cache / snapshot.parents[1].name
    for file in filter(Path.is_file, snapshot.iterdir()):
        link_or_copy(file.resolve(), model / "snapshots" / snapshot.name / file.name)
    (model / "refs").mkdir()
    write_text(model / "refs" / "main", snapshot.name)


def _bundle(experiment: Experiment, folder: Path) -> dict[str, str]:
    """Copy the experiment and all that it names into `folder`. Returns {the copy's relative path: the original}."""
    origins: dict[str, str] = {}

    def copied(path: str) -> str:
        if not Path(path).is_absolute():
            return path
        copy = Path("input") / str(len(origins)) / Path(path).name
        (folder / copy).parent.mkdir(parents=True)
        if Path(path).is_dir():
            # Encoders and LeWiDi corpora are flat, and a folder inside could be this very run.
            (folder / copy).mkdir()
            for file in filter(Path.is_file, Path(path).iterdir()):
                shutil.copy2(file, folder / copy)
        else:
            shutil.copy2(path, folder / copy)
        origins[str(copy)] = path
        return str(copy)

    folder.mkdir()
    settings = experiment.model_dump(mode="json")
    change_paths(settings, copied)
    write_text(folder / EXPERIMENT, yaml.safe_dump(settings))
    return origins


def _take_results(back: Path, out: Path, study: str, origins: dict[str, str]) -> None:
    for name in "experiment.yaml", "winner.yaml":
        settings = yaml.safe_load((back / name).read_bytes())
        change_paths(settings, lambda path: origins.get("/".join(Path(path).parts[-3:]), path))
        write_text(back / name, yaml.safe_dump(settings, sort_keys=False, allow_unicode=True))
    with publishing(out, lambda text: say(text, stderr=True), study) as staged:
        for name in Record.read(back).files:
            link_or_copy(back / name, staged / name)
