"""Writing a finished sweep into its run folder."""

import platform
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from perspray.corpus.corpus import Corpus
from perspray.ensembles.metrics import OF_ANNOTATORS
from perspray.experiment import to_yaml
from perspray.runs.atomic import write_text
from perspray.runs.corpus import write_corpus
from perspray.runs.experiments import experiment_of_the_winner, filled_in_experiment
from perspray.runs.record import BASELINE_PREDICTIONS, FORMAT, PREDICTIONS
from perspray.runs.sheets import write_csv
from perspray.runs.splits import splits_table
from perspray.settings import MAJORITY_VOTE
from perspray.study.candidates import Candidate, TunedSystem
from perspray.study.plan import Plan
from perspray.study.result import SweepResult
from perspray.study.scoring import Scoring

_LIBRARIES = ("perspray", "ray", "torch", "transformers", "optuna", "numpy")


def write_results(folder: Path, plan: Plan, scoring: Scoring, result: SweepResult) -> None:
    tables = scoring.tables(result.candidates)
    write_text(folder / "experiment.yaml", to_yaml(filled_in_experiment(plan)))
    write_text(folder / "winner.yaml", to_yaml(experiment_of_the_winner(plan, result.winner)))
    write_csv(folder / "scores.csv", tables.scores)
    write_csv(folder / "intervals.csv", tables.intervals)
    write_csv(folder / "perspective_scores.csv", tables.against_perspectives)
    write_csv(folder / "trials.csv", _trials(plan, result))
    write_csv(folder / "splits.csv", splits_table(scoring.corpus))
    write_corpus(folder, scoring.corpus)
    splits = ["validation", "test", *scoring.corpus.cross_domain, "unlabelled"]
    write_csv(folder / PREDICTIONS, _predictions(scoring, result.winner, splits))
    if baseline := _trained_on_the_majority(plan, result):
        write_csv(folder / BASELINE_PREDICTIONS, _predictions(scoring, baseline, ["test"]))
    write_csv(folder / "annotator_predictions.csv", _annotator_predictions(scoring, result.winner))


def summarize(plan: Plan, scoring: Scoring, result: SweepResult, started: float) -> dict[str, Any]:
    winner, usage = result.winner, result.usage
    workload, hardware = usage.workload, usage.hardware
    several = winner.rule == "selected"
    settings = [{"encoder": each.encoder, "grouping": each.grouping, **vars(each.setting)} for each in winner.systems]
    return {
        "format": FORMAT,
        "name": plan.experiment.name,
        "synthetic": plan.experiment.is_synthetic,
        "metric": plan.goal.metric,
        "winner": {
            "encoder": winner.encoders if several else winner.encoders[0],
            "grouping": winner.groupings if several else winner.groupings[0],
            "rule": winner.rule,
            "settings": settings if several else vars(winner.systems[0].setting),
            "fine_tunes": len({member.key for member in winner.shipped.members}),
            "share_of_training": min(each.share for each in winner.systems),
            "validation": _on_validation(winner),
            "test": scoring.winners_scorer(winner, "test").every_score(),
            "test_intervals": scoring.test_intervals(winner),
            "uses_who_judged": [name for name in OF_ANNOTATORS if name in winner.shipped.scores],
            "cross_domain": {
                name: scoring.scorer(winner.shipped, name).every_score() for name in scoring.corpus.cross_domain
            },
        },
        "systems": [_system(each.systems[0]) for each in result.candidates if each.rule == "mean"],
        "fine_tunes": {"trained": workload.trained, "reused": workload.reused},
        "seconds": {
            "total": time.time() - started,
            "first_work": workload.first_work and workload.first_work - started,
            "startup": workload.first_step and workload.first_step - started,
            "first_result": usage.first_result - started,
            "training": workload.trained_seconds,
            "trunk": usage.trunk_seconds,
            "working": workload.working_seconds,
        },
        "gpu_hours": usage.gpu_hours,
        "notes": result.notes,
        "hardware": {
            "processor": hardware.processor,
            **vars(hardware.device),
            "workers": hardware.workers,
            "threads": hardware.threads,
            "nodes": workload.nodes,
        },
        "versions": {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}},
    }


def _on_validation(winner: Candidate) -> dict[str, float | None]:
    known = winner.known_annotators.scores if winner.known_annotators else {}
    return winner.shipped.scores | {name: value for name, value in known.items() if name in OF_ANNOTATORS}


def _system(tuned: TunedSystem) -> dict[str, Any]:
    return {
        "encoder": tuned.encoder,
        "grouping": tuned.grouping,
        "settings": vars(tuned.setting),
        "seeds": len(tuned.members),
        "fine_tunes": len(tuned.seconds),
        "seconds": round(sum(tuned.seconds.values()), 3),
    }


def _trials(plan: Plan, result: SweepResult) -> pd.DataFrame:
    tuned_systems: list[TunedSystem] = [each.systems[0] for each in result.candidates if each.rule == "mean"]
    best = {(each.encoder, each.grouping, each.setting) for each in tuned_systems}
    rows = [
        {
            "encoder": (system := plan.systems[trial.system]).encoder,
            "grouping": system.grouping,
            "trial": trial.number + 1,
            **vars(trial.setting),
            "rule": trial.rule,
            "metric": plan.goal.metric,
            "score": trial.score,
            "best": (system.encoder, system.grouping, trial.setting) in best and trial.is_scored,
            "error": trial.error,
            "state": trial.state,
            "share_of_training": round(trial.share, 3),
        }
        for trial in result.trials
    ]
    return pd.DataFrame(rows).astype({"clusters": "Int64"})


def _trained_on_the_majority(plan: Plan, result: SweepResult) -> Candidate | None:
    """The model to compare the winner with, of the winner's encoder if there is one."""
    grouping = "everyone" if plan.experiment.training.targets == "majority" else MAJORITY_VOTE
    if result.winner.groupings == [grouping]:
        return None
    found = [each for each in result.candidates if each.groupings == [grouping] and each.rule == "mean"]
    return max(found, key=lambda each: each.encoders == result.winner.encoders[:1], default=None)


def _predictions(scoring: Scoring, candidate: Candidate, splits: list[str]) -> pd.DataFrame:
    corpus, parts = scoring.corpus, []
    for split in splits:
        predictions, _ = scoring.predict(candidate.shipped, split)
        columns = {
            "split": split,
            "item": corpus.items[corpus.rows(split)],
            "label": _named(corpus, predictions.labels),
        }
        columns |= {f"p_{name}": p for name, p in zip(corpus.classes.names, predictions.probabilities.T, strict=True)}
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts)


def _annotator_predictions(scoring: Scoring, winner: Candidate) -> pd.DataFrame:
    corpus, parts = scoring.corpus, []
    for split in "validation", "test":
        scorer = scoring.winners_scorer(winner, split)
        asked = scorer.observed.labels
        columns = {
            "item": corpus.items[corpus.rows(split)[asked.item]],
            "annotator": corpus.annotators[asked.annotator],
        }
        parts.append(pd.DataFrame({"split": split, **columns, "label": _named(corpus, scorer.annotator_labels)}))
    return pd.concat(parts)


def _named(corpus: Corpus, labels: np.ndarray) -> np.ndarray:
    return np.array(corpus.classes.names, object)[labels]
