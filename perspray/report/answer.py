"""The winner and its scores in words, for the terminal and the page alike."""

import math

from perspray.console import score_figure
from perspray.ensembles.bootstrap import FEW_ITEMS
from perspray.report.run import SYSTEM, Run
from perspray.report.steps import step_sentences
from perspray.review.saving import SAVED
from perspray.review.words import threshold_figure
from perspray.settings import CONTROLS, MAJORITY_VOTE


def answer(run: Run) -> list[str]:
    """The winner; its scores with their intervals; and whether perspectives helped beyond noise."""
    winner = run.summary["winner"]
    encoder, grouping, rule = run.winner
    count = winner["settings"].get("clusters") if isinstance(winner["settings"], dict) else None
    data = " on synthetic data" if run.summary["synthetic"] else ""
    groups = f" ({count} groups)" if count else ""
    scores = [_with_interval(metric, winner["test"][metric], ends) for metric, ends in winner["test_intervals"].items()]
    floors = [
        f"{metric} {x:.3f}" for metric in winner["test_intervals"] if (x := run.floor("test", metric)) is not None
    ]
    corpus, shipped = run.details["corpus"], "its first seed, which is shipped," if run.winners_seeds > 1 else "it"
    tied = corpus.get("tied_in_test")
    ties = f" ({tied:,} of them tied, which scores against the majority leave out)" if tied else ""
    decided = corpus["splits"]["test"] - (tied or 0)
    few = " So few items make those intervals unreliable." if decided < FEW_ITEMS else ""
    metric = run.goal.metric
    who = f" Its {metric} is for annotators that it knows." if metric in winner.get("uses_who_judged", []) else ""
    return [
        f"The winner{data} is {encoder} with the grouping {grouping}{groups} and the rule {rule}.{_why(run)}",
        f"On the {corpus['splits']['test']:,} test items{ties}, {shipped} scores {', '.join(scores)}, with 95% "
        f"intervals. A model that ignores the text scores {', '.join(floors)}.{who}{few}",
        *(step_sentences(run) or [_whether_perspectives_helped(run)]),
        *(f"On the cross-domain set {name}, {shipped} scores {each}." for name, each in _elsewhere(run).items()),
    ]


def why_scores_differ(run: Run) -> str:
    """For a table of the systems' scores, if the winner's there are not those of the model that is shipped."""
    reasons = []
    if run.scores["seed"].nunique() > 1:
        reasons.append("These are means over the seeds.")
    if run.winners_seeds > 1:
        reasons.append("The model that is shipped is the winner's first seed, so its own scores differ.")
    if saved := run.summary["winner"].get(SAVED):
        fitted, value = (threshold_figure(saved[key]) for key in ("fitted", "value"))
        reasons.append(
            f"Each system is scored here at the threshold that the sweep gave it, which for the winner was {fitted}. "
            f"The model now has the saved threshold {value}, so its own macro_f1, precision and recall differ."
        )
    return " ".join(reasons)


def _with_interval(metric: str, value: float | None, ends: tuple[float, float] | None) -> str:
    if value is None or ends is None:
        return f"{metric} undefined"
    return f"{metric} {value:.3f} ({ends[0]:.3f} to {ends[1]:.3f})"


def _elsewhere(run: Run) -> dict[str, str]:
    metrics = list(dict.fromkeys([run.goal.metric, "macro_f1"]))
    return {
        name: ", ".join(f"{metric} {score_figure(each[metric])}" for metric in metrics if metric in each)
        for name, each in run.summary["winner"]["cross_domain"].items()
    }


def _why(run: Run) -> str:
    """Only where the winner does not lead on validation."""
    best = next(row for _, row in run.leaders().iterrows() if row["grouping"] != MAJORITY_VOTE)
    if best["value"] == run.interval(run.winner, "validation", run.goal.metric)["value"]:
        return ""
    if run.details.get("steps"):
        return " It is the simplest within a standard error of the best on validation that can be shipped."
    return " It is cheaper to run than the best on validation, and within a standard error of it."


def _whether_perspectives_helped(run: Run) -> str:
    """The challenger is picked on validation, so that its difference on test is not the best of many."""
    goal, rows = run.goal, run.intervals
    rows = rows[(rows["split"] == "validation") & (rows["metric"] == goal.metric) & (rows["rule"] == "mean")]
    rows = rows[~rows["grouping"].isin(CONTROLS) & rows["difference"].notna()]
    if rows.empty:
        return "Whether perspectives help was not tested: that takes everyone and another grouping."
    best = rows.loc[(goal.sign * rows["value"]).idxmax()]
    test = run.interval(tuple(best[SYSTEM]), "test", goal.metric)
    if math.isnan(test["difference"]):
        return f"Whether perspectives help cannot be said: {goal.metric} is undefined on the test items."
    low, high = sorted(round(goal.sign * test[key], 3) for key in ("difference_low", "difference_high"))
    alone = test["seeds"] < 2
    if low <= 0 <= high:
        finding = "did not help beyond noise"
    elif alone:
        finding = f"may have {'helped' if low > 0 else 'done harm'}"
    else:
        finding = f"{'helped' if low > 0 else 'did harm'} beyond noise"
    return (
        f"Perspectives {finding}: the best grouping on validation, {best['grouping']}, differs from "
        f"everyone, both under the rule mean, by {test['difference']:+z.3f} in test {goal.metric} "
        f"({test['difference_low']:+z.3f} to {test['difference_high']:+z.3f}; "
        f"{'higher' if goal.sign > 0 else 'lower'} is better)."
    ) + (" With one seed, that interval leaves out the luck of training: set seeds to 3 or more." if alone else "")
