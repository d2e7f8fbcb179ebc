"""What flags catch and miss, in the same words for the terminal and the page."""

from collections.abc import Iterable

from perspray.console import counted
from perspray.corpus.corpus import Classes
from perspray.errors import listed
from perspray.perspectives.majority import NO_LABEL
from perspray.review.counts import Counts, Share
from perspray.review.scored import HELD_OUT, ScoredRun
from perspray.review.words import flagged_items

# The shares in `Counts` that are of all annotators, and their headings.
MEASURES = {"recall": "caught (recall)", "precision": "flags that are right (precision)", "flagged": "items flagged"}


def in_a_hundred(share: Share) -> int:
    """Only all is 100, and only none is 0."""
    rounded = round(100 * share.value)
    return rounded if share.count in (0, share.total) else min(max(rounded, 1), 99)


def share_cell(share: Share) -> str:
    if not share.total:
        return "no items"
    low, high = share.interval
    return f"{in_a_hundred(share)}% ({100 * low:.0f} to {100 * high:.0f}), {share.count:,} of {share.total:,}"


def catches(classes: Classes, counts: Counts, subject: str) -> str:
    """Two sentences, of which the first begins with the `subject`."""
    if counts.recall.total:
        caught = in_a_hundred(counts.recall)
        first = f"{subject} catches {caught} of every 100 {flagged_items(classes)}, and misses {100 - caught}."
    else:
        first = f"{subject} has nothing to catch: there are no {flagged_items(classes)}."
    if not counts.flagged.count:
        return f"{first} It flags nothing."
    second = f"It flags {in_a_hundred(counts.flagged)} of every 100 items"
    if counts.precision.value == 1:
        second += ", and none of those flags is wrong"
    elif counts.precision.total:
        second += f", and {in_a_hundred(counts.precision)} of every 100 flags are right"
    if 0 < counts.precision.total < counts.flagged.count:
        tied = counts.flagged.count - counts.precision.total
        second += f", leaving out {counted(tied, 'flag')} where the annotators are tied"
    return f"{first} {second}."


def ties_note(scored: ScoredRun, splits: Iterable[str]) -> str:
    """Without it, the flags that are right and wrong would not add up to the items flagged."""
    tied = {split: int((scored.observed[split].gold == NO_LABEL).sum()) for split in splits}
    where = " and ".join(counted(count, f"{split} item") for split, count in tied.items() if count)
    return f"The annotators are tied on {where}, where a flag is neither right nor wrong." if where else ""


def numbered_groups_note(names: Iterable[str]) -> str:
    note = "Numbered groups were found in the labels."
    if part := next((name for name in names if "." in name), None):
        whole = part.rpartition(" ")[2].rpartition(".")[0]
        note += f" They come from splitting: {whole}.1 and {whole}.2 are the two parts of {whole}."
    return note


def table_notes(scored: ScoredRun) -> list[str]:
    """What the tables of counts need beneath them."""
    groups, notes = scored.groups, [ties_note(scored, HELD_OUT)]
    if groups.shown:
        notes.append("A group's misses are the items that its own majority would flag, and that the model does not.")
    if groups.mined:
        notes.append(numbered_groups_note(groups.mined))
    if groups.withheld:
        notes.append(
            "These groups are left out, since their figures, alone or beside those of the other groups, "
            f"could single somebody out: {listed(groups.withheld, 5)}."
        )
    return [note for note in notes if note]
