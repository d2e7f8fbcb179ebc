"""A sweep's stages: corpus, perspectives, fine-tunes, logits, ensembles, report and model."""

import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from perspray.report.dry_run import DryRun
    from perspray.report.finished import FinishedRun
    from perspray.report.progress import Progress
    from perspray.report.run import Run
    from perspray.runs.store import Store
    from perspray.settings import Experiment
    from perspray.study.plan import Plan
    from perspray.study.result import SweepResult
    from perspray.tracking.tracker import Tracker


def sweep(
    experiment: "Experiment",
    out: Path,
    frame: "pd.DataFrame | None" = None,
    started: float | None = None,
    quiet: bool = False,
    cluster: Path | None = None,
) -> "FinishedRun":
    """Run a study into the folder `out`, or resume it there. `frame` stands in for `data.path`.

    With `cluster`, the file that `ray up` was given, the study is checked here and run there.
    """
    # Imported here, and Ray last, so that `--help` and bad input are answered at once.
    from perspray.model.export import export_model
    from perspray.model.known_annotators import write_known_annotators
    from perspray.report.finished import FinishedRun
    from perspray.report.progress import Progress
    from perspray.report.run import Run
    from perspray.runs import results
    from perspray.runs.details import gather_details
    from perspray.runs.folder import FINE_TUNES, check_usable, open_run
    from perspray.runs.publish import publishing
    from perspray.runs.record import write_json
    from perspray.runs.store import Store
    from perspray.study.plan import make_plan
    from perspray.study.reading import read_for_sweep, study_digest
    from perspray.study.scoring import Scoring
    from perspray.tracking.connect import connect, require_library

    started, store = started or time.time(), Store(out.resolve() / FINE_TUNES)
    check_usable(out)
    require_library(experiment)
    with Progress(quiet) as progress:
        progress.stage("Reading the corpus and the encoders")
        corpus = read_for_sweep(experiment, frame)
        plan = make_plan(experiment, corpus)
        study = study_digest(plan, corpus)
        with connect(experiment, out, progress.warn) as tracker, open_run(out, study, plan.notes):
            if cluster:
                from perspray.distributed.remote import sweep_on_cluster
                from perspray.report.rewrite import keeping_saved_threshold

                progress.end()
                # The tracker and the login are this machine's, so the cluster sends nothing.
                with keeping_saved_threshold(out, progress.warn):
                    sweep_on_cluster(experiment.model_copy(update={"tracking": None}), study, cluster, out)
                run = Run.read(out)
                _send(tracker, run, experiment, progress, with_trials=True)
                return FinishedRun.of(run)

            progress.stage("Waiting for Ray")
            result = _train_and_choose(plan, store, progress, tracker, started)

            # The winner is settled. Only from here on are test labels read.
            progress.stage("Writing the results")
            from perspray.report.write import write_report
            from perspray.review.saving import keep_saved_threshold

            scoring = Scoring(plan, corpus, result.logits)
            with publishing(out, progress.line, study) as staged:
                results.write_results(staged, plan, scoring, result)
                write_json(staged / "details.json", gather_details(plan, scoring, result))
                export_model(staged / "model", result, plan, store, result.notes)
                write_known_annotators(staged, result, corpus.annotators)
                run = Run.read(
                    staged, keep_saved_threshold(out, staged, results.summarize(plan, scoring, result, started))
                )
                write_report(run, staged)
                run.summary["seconds"]["total"] = time.time() - started
                write_json(staged / "summary.json", run.summary)
            run = replace(run, folder=out)
            _send(tracker, run, experiment, progress, with_trials=False)
    return FinishedRun.of(run)


def dry_run(experiment: "Experiment", out: Path, frame: "pd.DataFrame | None", started: float) -> "DryRun":
    """What `sweep` would train, and for how long. Nothing is written."""
    import torch

    from perspray.report.dry_run import DryRun
    from perspray.runs.folder import FINE_TUNES, check_usable
    from perspray.runs.format_1 import renamings
    from perspray.runs.store import Store
    from perspray.study.estimate import estimate_seconds
    from perspray.study.forecast import forecast
    from perspray.study.plan import make_plan
    from perspray.study.reading import read_for_sweep
    from perspray.study.timing import seconds_of_setting_up
    from perspray.tracking.connect import require_library

    check_usable(out)
    require_library(experiment)
    plan, store = make_plan(experiment, read_for_sweep(experiment, frame)), Store(out / FINE_TUNES)
    reading = seconds_of_setting_up(started)
    forecasts = forecast(plan, store.keys() | set(renamings(plan, store).values()))
    # The estimate takes a worker's number of threads, and in a notebook the process goes on after it.
    threads = torch.get_num_threads()
    try:
        return DryRun(estimate_seconds(plan, reading), plan, forecasts)
    finally:
        torch.set_num_threads(threads)


def _train_and_choose(
    plan: "Plan", store: "Store", progress: "Progress", tracker: "Tracker | None", started: float
) -> "SweepResult":
    from perspray.distributed.callbacks import trials_sent_to
    from perspray.distributed.engine import ray_engine
    from perspray.runs.format_1 import migrate_fine_tunes
    from perspray.study.conduct import conduct

    with ray_engine(plan, store) as engine, trials_sent_to(tracker):
        plan = plan.on(engine.hardware.device)
        migrate_fine_tunes(plan, store)
        tracking = [f"Trials go to {tracker.title}: {tracker.place}."] if tracker else []
        progress.begin(plan, engine.hardware, engine.notes + tracking)
        return conduct(plan, engine, store, progress, started)


def _send(
    tracker: "Tracker | None", run: "Run", experiment: "Experiment", progress: "Progress", with_trials: bool
) -> None:
    """The results are in the run folder by now, whatever becomes of this."""
    from perspray.report.tracked import tracked_trials, tracked_winner

    if tracker is None:
        return
    progress.stage(f"Sending the results to {tracker.title}")
    with tracker.excused("the winner"):
        tracker.send(tracked_winner(run, full_report=experiment.tracking_report == "full"))
        progress.line(f"The winner is in {tracker.title}: {tracker.place}.")
    if with_trials:
        with tracker.excused("all the trials"):
            for trial in tracked_trials(run):
                tracker.send(trial)
