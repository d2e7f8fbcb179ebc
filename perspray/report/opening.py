"""What a reader who did not run the sweep needs first, in plain words, for the terminal and the page alike."""

from dataclasses import dataclass

from perspray.console import counted
from perspray.errors import InputError
from perspray.experiment import load_experiment
from perspray.perspectives.majority import NO_LABEL
from perspray.report.flag_words import catches, in_a_hundred, ties_note
from perspray.report.run import Run
from perspray.review.baseline import against_the_majority_vote
from perspray.review.counts import Counts, Share, count, share_of
from perspray.review.floor import against_the_floor
from perspray.review.scored import ScoredRun, keeps_corpus
from perspray.review.words import threshold_figure
from perspray.runs.predictions import baseline_grouping

# A group with fewer items to catch than this would be the best or the worst served by chance.
_FEWEST_TO_CATCH = 10


@dataclass(frozen=True)
class Opening:
    """If the run's labels cannot be had, `scored` is None, and the one sentence says why."""

    sentences: list[str]
    scored: ScoredRun | None = None
    is_at_the_floor: bool = False


def read_opening(run: Run) -> Opening:
    try:
        return opening_of(run, ScoredRun.read(run.folder))
    except InputError as error:
        cause = f"{error}."
        if not keeps_corpus(run.folder):
            cause = (
                "This run's folder does not keep its labels, and they could not be read again. Put its data back "
                "where experiment.yaml says, or run the sweep's command again."
            )
        return Opening([f"What the model catches and misses, and whether it beats the floor, is left out. {cause}"])


def opening_of(run: Run, scored: ScoredRun) -> Opening:
    (test,) = count(scored, "test", [None])
    warning = _floor_warning(scored)
    where = "On synthetic data, this" if run.summary["synthetic"] else "This"
    at = "" if scored.threshold is None else f", at its threshold of {threshold_figure(scored.threshold)},"
    sentences = [
        warning,
        catches(scored.corpus.classes, test, f"{where} model{at}"),
        _how_sure(scored, test),
        _over_all_classes(scored),
        _for_whom(scored, test),
        _against_the_majority_vote(run, scored, test),
    ]
    return Opening([each for each in sentences if each], scored, bool(warning))


def _floor_warning(scored: ScoredRun) -> str:
    # Two guesses that are nearly the same can differ steadily, by less than is shown or matters.
    difference, low, high = (round(each, 3) for each in against_the_floor(scored))
    if high < 0:
        return ""
    finding = "it does worse than" if low > 0 else "it cannot be told from"
    return (
        f"This model does not beat the floor beyond noise: on {counted(scored.observed['test'].items, 'test item')}, "
        f"{finding} a guess that ignores the text. Do not rely on its flags. Its cross-entropy differs from that "
        f"guess's by {difference:+z.3f} ({low:+z.3f} to {high:+z.3f}), where lower is better."
    )


def _how_sure(scored: ScoredRun, test: Counts) -> str:
    sentences = [f"That is on {counted(scored.observed['test'].items, 'test item')}, which it did not train on."]
    if repeats := scored.repeats_of_training_texts:
        sentences.append(f"It did train on the same text as {repeats:,} of them, which can flatter it.")
    if test.recall.total:
        low, high = (round(100 * end) for end in test.recall.interval)
        sentences.append(
            f"With {test.recall.total:,} to catch, it may really catch anywhere from {low} to {high} of every 100."
        )
    return " ".join([*sentences, ties_note(scored, ["test"])]).rstrip()


def _over_all_classes(scored: ScoredRun) -> str:
    """Flags are of one class, or one half of a scale, and say nothing of the rest."""
    gold, classes = scored.observed["test"].gold, scored.corpus.classes
    right = share_of(scored.predictions["test"].labels == gold, gold != NO_LABEL)
    if len(classes) == 2 or not right.total:
        return ""
    label = "median rating" if classes.ordinal else "majority label"
    return f"Over all {len(classes)} classes, it gives the {label} to {in_a_hundred(right)} of every 100 items."


def _for_whom(scored: ScoredRun, test: Counts) -> str:
    groups = scored.groups
    stable = {name: share for name, share in test.missed.items() if name not in groups.unstable}
    if test.missed and not stable:
        return "It cannot be said for whom it misses most, since the groups that were found are no better than chance."
    missed = {name: share for name, share in stable.items() if share.total >= _FEWEST_TO_CATCH}
    if len(missed) < 2:
        return _for_too_few_groups(scored, missed)
    worst = max(missed, key=lambda name: missed[name].value)
    alike = [name for name in missed if groups.kind(name) == groups.kind(worst)]
    best = min(alike, key=lambda name: missed[name].value)
    fewest, most = in_a_hundred(missed[best]), in_a_hundred(missed[worst])
    if all(in_a_hundred(share) == most for share in missed.values()):
        return (
            f"Of the items that a group of annotators would flag, it misses {most} of every 100, whichever the group."
        )
    first = (
        f"It does worst for {groups.title(worst, quoted=True)}: it misses {most} of every 100 items that "
        "those annotators would flag."
    )
    if fewest == most:
        return first
    among = "It" if len(alike) == len(missed) else "Among groups of that kind, it"
    noise = " That gap may be noise." if _overlap(missed[best], missed[worst]) else ""
    return f"{first} {among} does best for {groups.title(best, quoted=True)}, and misses {fewest} of every 100.{noise}"


def _for_too_few_groups(scored: ScoredRun, missed: dict[str, Share]) -> str:
    """`missed` has the one group that has enough items to catch, if there is one."""
    if not scored.groups.shown:
        return "It cannot be said for whom it misses most, since there are no groups of annotators to compare."
    if not missed:
        return "No group of annotators would flag enough of the test items to say for whom it misses most."
    ((name, share),) = missed.items()
    return (
        f"Of the items that the group {scored.groups.title(name, quoted=True)} would flag, it misses "
        f"{in_a_hundred(share)} of every 100. No other group would flag enough of the test items to compare."
    )


def _overlap(lower: Share, higher: Share) -> bool:
    return lower.interval[1] >= higher.interval[0]


def _against_the_majority_vote(run: Run, scored: ScoredRun, test: Counts) -> str:
    predictions = scored.baseline()
    if predictions is None:
        return _why_there_is_no_baseline(run)
    baseline = against_the_majority_vote(scored, predictions)
    if baseline is None:
        return ""
    theirs = "A model trained on the majority vote, flagging as many items, catches"
    if baseline.recall == test.recall:
        return f"{theirs} just as many."
    if baseline.is_beyond_noise:
        finding = "That is more than the noise of the test items, though another training could differ."
    else:
        finding = "That difference is within noise."
    return (
        f"{theirs} {in_a_hundred(baseline.recall)} of every 100, against this one's {in_a_hundred(test.recall)}. "
        f"{finding}"
    )


def _why_there_is_no_baseline(run: Run) -> str:
    grouping = baseline_grouping(load_experiment(run.folder / "experiment.yaml").training)
    if run.winner[1] == grouping:
        return "This model was itself trained on the majority vote."
    if (run.scores["grouping"] == grouping).any():
        return (
            "The scores below compare it with a model trained on the majority vote. To count what that one catches, "
            "run the sweep's command again."
        )
    return "This sweep trained no model on the majority vote to compare it with."
