"""What the report shows beyond the tables of scores, as plain data, to be drawn again without the corpus."""

from typing import Any

import numpy as np
from scipy.cluster.hierarchy import leaves_list

from perspray.ensembles.rules import disagreement
from perspray.perspectives.agreement import by_annotator, pairwise_alpha
from perspray.perspectives.mining import renumbered
from perspray.runs.record import FORMAT
from perspray.study.inspection import inspect_corpus
from perspray.study.plan import Plan
from perspray.study.result import SweepResult
from perspray.study.scoring import Scoring
from perspray.study.steps import steps

_MOST_CELLS_A_SIDE = 125
_CONTESTED_ITEMS = 15
_BINS = 10


def gather_details(plan: Plan, scoring: Scoring, result: SweepResult) -> dict[str, Any]:
    goal = plan.goal
    means = [each for each in result.candidates if each.rule == "mean"]
    means.sort(
        key=lambda each: (
            each.systems[0] not in result.winner.systems,
            -goal.sign * each.shipped.resampled[goal.metric][0],
        )
    )
    counts = {each.groupings[0]: each.systems[0].setting.clusters for each in reversed(means)}
    several = next((each for each in means if len(each.shipped.members) > 1), None)
    mined = next((name for name in (each.groupings[0] for each in means) if name in ("clusters", "leanings")), None)
    return {
        "format": FORMAT,
        "corpus": inspect_corpus(scoring.corpus, plan.groupings, plan.notes + result.notes, counts),
        "trial_seconds": [trial.seconds for trial in result.trials],
        "steps": steps(scoring, result.candidates, result.winner),
        "calibration": _calibration(scoring, result),
        "contested": several and _contested(scoring, several),
        "tree": mined and _tree(plan, mined, counts[mined]),
    }


def _calibration(scoring: Scoring, result: SweepResult) -> dict[str, list[float]]:
    """The winner's probability of the positive class, and the share of votes for it, in equal bins of test items."""
    positive = scoring.corpus.classes.positive
    said = scoring.predict(result.winner.shipped, "test")[0].probabilities[:, positive]
    voted = scoring.observed["test"].shares[:, positive]
    bins = np.array_split(np.argsort(said, kind="stable"), min(_BINS, len(said)))
    return {"predicted": [said[each].mean() for each in bins], "observed": [voted[each].mean() for each in bins]}


def _contested(scoring: Scoring, candidate: Any) -> dict[str, Any]:
    corpus, entry = scoring.corpus, candidate.shipped
    probabilities = scoring.predict(entry, "validation")[1].probabilities
    names, gaps, items = [member.perspective.name for member in entry.members], disagreement(probabilities), []
    for place in np.argsort(-gaps, kind="stable")[:_CONTESTED_ITEMS]:
        row, views = corpus.rows("validation")[place], probabilities[:, place]
        about = int(np.ptp(views, axis=0).argmax()) if len(corpus.classes) > 2 else corpus.classes.positive
        high, low = views[:, about].argmax(), views[:, about].argmin()
        items.append(
            {
                "item": corpus.items[row],
                "text": corpus.texts[row],
                "pair": corpus.pairs[row],
                "class": corpus.classes.names[about],
                "highest": [names[high], views[high, about]],
                "lowest": [names[low], views[low, about]],
                "votes": scoring.observed["validation"].votes[place].tolist(),
            }
        )
    return {"grouping": candidate.groupings[0], "items": items}


def _tree(plan: Plan, name: str, count: int | None) -> dict[str, Any]:
    """The linkage, and alpha in the order of its leaves: by pair, or in a crowd averaged over blocks of neighbours."""
    mined = next(each.mined for each in plan.groupings if each.name == name)
    assert mined is not None and mined.tree is not None
    classes, size, order = plan.corpus.classes, len(mined.annotators), leaves_list(mined.tree)
    labels = renumbered(plan.corpus.labelled_only_in("train").labels)[1]
    seen = by_annotator(labels, size)
    first, second = (seen @ seen.T).nonzero()
    first, second = first[first != second], second[first != second]
    side = min(size, _MOST_CELLS_A_SIDE)
    block = order.argsort() * side // size
    cells = block[first] * side + block[second]
    alphas = pairwise_alpha(labels, size, len(classes), classes.ordinal)[first, second]
    pairs = np.bincount(cells, minlength=side**2)
    means = np.round(np.bincount(cells, alphas, side**2) / np.maximum(pairs, 1), 2)
    return {
        "grouping": name,
        "clusters": count,
        "linkage": mined.tree.round(6).tolist(),
        "annotators": plan.corpus.annotators[mined.annotators].tolist(),
        "alpha": np.where(pairs > 0, means, np.array(None)).reshape(side, side).tolist(),
    }
