"""What a reader who did not run the sweep needs first, in plain words, for the terminal and the page alike."""

from dataclasses import dataclass

from perspray.console import counted
from perspray.errors import InputError
from perspray.perspectives.majority import NO_LABEL
from perspray.report.flag_words import catches, in_a_hundred
from perspray.report.run import Run
from perspray.review.baseline import against_the_majority_vote
from perspray.review.counts import Counts, Share, count, share_of
from perspray.review.floor import against_the_floor
from perspray.review.scored import ScoredRun, keeps_corpus
from perspray.review.words import threshold_figure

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
        _against_the_majority_vote(scored, test),
    ]
    return Opening([each for each in sentences if each], scored, bool(warning))


def _floor_warning(scored: ScoredRun) -> str:
    difference, low, high = against_the_floor(scored)
    if high < 0:
        return ""
    finding = "it does worse than" if low > 0 else "it cannot be told from"
    return (
        f"This model does not beat the floor beyond noise: on {counted(scored.observed['test'].items, 'test item')}, "
        f"{finding} a guess that ignores the text. Do not rely on its flags. Its cross-entropy differs from that "
        f"guess's by {difference:+z.3f} ({low:+z.3f} to {high:+z.3f}), where lower is better."
    )


def _how_sure(scored: ScoredRun, test: Counts) -> str:
    sentence = f"That is on {counted(scored.observed['test'].items, 'test item')}, which it did not train on."
    if not test.recall.total:
        return sentence
    low, high = (round(100 * end) for end in test.recall.interval)
    return (
        f"{sentence} With {test.recall.total:,} of them to catch, its true rate may be anywhere from {low} to {high} "
        "of every 100."
    )


def _over_all_classes(scored: ScoredRun) -> str:
    """Flags are of one class, or one half of a scale, and say nothing of the rest."""
    gold, classes = scored.observed["test"].gold, scored.corpus.classes
    right = share_of(scored.predictions["test"].labels == gold, gold != NO_LABEL)
    if len(classes) == 2 or not right.total:
        return ""
    label = "median rating" if classes.ordinal else "majority label"
    return f"Over all {len(classes)} classes, it gives the {label} to {in_a_hundred(right)} of every 100 items."


def _for_whom(scored: ScoredRun, test: Counts) -> str:
    missed = {name: share for name, share in test.missed.items() if share.total >= _FEWEST_TO_CATCH}
    if len(missed) < 2:
        return ""
    best, worst = (extreme(missed, key=lambda name: missed[name].value) for extreme in (min, max))
    opening = "Of the items that a group of annotators would flag, it misses"
    if in_a_hundred(missed[best]) == in_a_hundred(missed[worst]):
        return f"{opening} {in_a_hundred(missed[best])} of every 100, whichever the group."
    noise = " With so few items, that gap may be noise." if _overlap(missed[best], missed[worst]) else ""
    return (
        f"{opening} {in_a_hundred(missed[worst])} of every 100 for {scored.groups.title(worst, quoted=True)}, the "
        f"most, and {in_a_hundred(missed[best])} for {scored.groups.title(best, quoted=True)}, the fewest.{noise}"
    )


def _overlap(lower: Share, higher: Share) -> bool:
    return lower.interval[1] >= higher.interval[0]


def _against_the_majority_vote(scored: ScoredRun, test: Counts) -> str:
    baseline = against_the_majority_vote(scored)
    if baseline is None:
        return ""
    theirs = "A model trained on the majority vote, flagging as many items, catches"
    if baseline.recall == test.recall:
        return f"{theirs} just as many."
    if baseline.low <= 0 <= baseline.high:
        finding = "That difference is within noise."
    else:
        finding = "That is more than the noise of the test items, though another training could differ."
    return (
        f"{theirs} {in_a_hundred(baseline.recall)} of every 100, against this one's {in_a_hundred(test.recall)}. "
        f"{finding}"
    )
