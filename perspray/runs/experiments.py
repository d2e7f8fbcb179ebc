"""The settings that a run folder keeps: `experiment.yaml` and `winner.yaml`."""

import math
from typing import Any

from perspray.settings import Experiment
from perspray.study.candidates import Candidate
from perspray.study.plan import Plan


def filled_in_experiment(plan: Plan) -> Experiment:
    """The experiment, with what was left to the data filled in."""
    experiment = plan.experiment
    names: list[Any] = [each.name for each in plan.groupings]
    counts = sorted({count for each in plan.groupings if each.mined for count in each.mined.cuts if count})
    ordinal = experiment.data.ordinal or plan.corpus.classes.ordinal
    filled: dict[str, Any] = {
        "groupings": experiment.groupings or names,
        "clusters": experiment.clusters or counts or None,
        "data": experiment.data.model_copy(update={"text": plan.corpus.text_columns, "ordinal": ordinal}),
    }
    return experiment.model_copy(update=filled)


def experiment_of_the_winner(plan: Plan, winner: Candidate) -> Experiment:
    """One setting of one system, or for `selected` the few that it drew on."""
    experiment = filled_in_experiment(plan)
    # The limit was for this search on this data, and would cut the winner's training short on more.
    layout, search = experiment.training.layout, experiment.search.model_copy(update={"time_limit": None})
    changes: dict[str, Any] = {"name": f"{experiment.name}-winner", "encoders": winner.encoders, "search": search}
    # Sending texts was allowed for this data, and this file is going to be run on other data.
    changes["tracking_report"] = "scores"

    # In the layout `annotator` groupings train nothing, and each gives the model its columns.
    if layout != "annotator":
        listed = [each for each in experiment.groupings or [] if getattr(each, "name", each) in winner.groupings]
        changes["groupings"] = listed or winner.groupings

    # A joint fine-tune has a head for every cluster of every count, so with fewer counts it would be another model.
    counts = _values(winner, "clusters") if layout == "separate" else []
    if layout == "separate":
        changes["clusters"] = counts or None

    # A lone trial has each encoder's own rate, which a list of rates could not say.
    if winner.rule == "selected" and search.trials == 1:
        return experiment.model_copy(update=changes)

    searched = {name: _values(winner, name) for name in ("learning_rate", "focal_gamma")}
    changes["training"] = experiment.training.model_copy(update=searched)
    if winner.rule == "selected":
        # The lists cannot say which value was whose, so every system must get to train them all in full.
        trials = math.prod(map(len, searched.values())) * max(1, len(counts))
        changes["search"] = search.model_copy(update={"trials": trials, "rungs": 1})
    else:
        changes |= {"seeds": 1, "search": search.model_copy(update={"max_selected": 0})}
    return experiment.model_copy(update=changes)


def _values(winner: Candidate, name: str) -> list[Any]:
    return sorted({getattr(each.setting, name) for each in winner.systems} - {None})
