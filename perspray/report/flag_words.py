"""What flags catch and miss, in the same words for the terminal and the page."""

from perspray.corpus.corpus import Classes
from perspray.errors import listed
from perspray.review.counts import Counts, Share
from perspray.review.scored import ScoredRun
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
    if counts.precision.total:
        second += f", and {in_a_hundred(counts.precision)} of every 100 flags are right"
    return f"{first} {second}."


def groups_notes(scored: ScoredRun) -> list[str]:
    """What a table of the groups' misses needs beneath it."""
    groups, notes = scored.groups, []
    if groups.shown:
        notes.append("A group's misses are the items that its own majority would flag, and that the model does not.")
    if any("." in name for name in groups.mined):
        notes.append("Numbered groups were found in the labels, by splitting: 2.1 and 2.2 are the two parts of 2.")
    elif groups.mined:
        notes.append("Numbered groups were found in the labels.")
    if groups.withheld:
        notes.append(f"Left out, since their figures could single somebody out: {listed(groups.withheld, 5)}.")
    return notes
