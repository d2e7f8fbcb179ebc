"""An audit's findings as sentences, for the terminal and the pages alike."""

from itertools import groupby
from operator import itemgetter
from typing import Any

from perspray.auditing import findings
from perspray.auditing.audit import AuditTables
from perspray.auditing.reliability import FEWEST_LABELS
from perspray.auditing.traits import IN_VIEWS, NO_EFFECT
from perspray.console import counted
from perspray.corpus.corpus import Classes
from perspray.ensembles.threshold import flagged_classes
from perspray.errors import listed
from perspray.perspectives.anonymity import SMALLEST_GROUP

_MOST_NAMES = 8
_LOW_RELIABILITY = 0.15
_NEXT_ITEMS = 3
_QUOTED_ITEMS = 2
_QUOTED_CHARACTERS = 100
_WHAT_A_FINDING_MEANS = {
    findings.CARELESS: "Their labels follow neither the other annotators nor the texts.",
    findings.UNEXPLAINED: "Their labels do not follow the other annotators.",
    findings.OWN_VIEW: "They depart from the others, and do so consistently.",
}
_KINDS_OF_GROUPS = {
    findings.TYPICAL: "neither strict nor lenient",
    findings.OWN_VIEW: "a camp with its own view",
    findings.CARELESS: "mostly careless",
    findings.UNEXPLAINED: "careless, or a camp with its own view",
}
_TOO_FEW = f"A finding takes at least {FEWEST_LABELS} labels on items that others labelled too."
_UNCLEAR = "Where the finding is unclear, the labels neither clear the annotator nor count against them."
LABELS_ALONE = (
    "This audit used the labels alone, which cannot tell the careless from a minority. "
    "Before you drop anybody, run perspray sweep and audit the run folder, which also uses the texts."
)


def of_annotators(tables: AuditTables) -> list[str]:
    rows = tables.annotators.sort_values("reliability", kind="stable")
    found = {finding: rows["annotator"][rows["finding"] == finding].tolist() for finding in findings.FINDINGS}
    counts = "; ".join(f"{finding}: {len(who):,}" for finding, who in found.items() if who)
    sentences = [f"Findings for {counted(len(rows), 'annotator')}. {counts[0].upper()}{counts[1:]}."]
    for finding, meaning in _WHAT_A_FINDING_MEANS.items():
        if found[finding]:
            sentences.append(f"{finding.capitalize()}: {listed(found[finding], _MOST_NAMES)}. {meaning}")
    if (middle := rows["reliability"].median()) < _LOW_RELIABILITY:
        sentences.append(
            f"The median reliability is only {middle:z.2f}: these annotators hardly follow one another. "
            "Look at the task and its guidelines before you judge any of them."
        )
    if found[findings.TOO_FEW]:
        sentences.append(_TOO_FEW)
    if found[findings.UNCLEAR]:
        sentences.append(_UNCLEAR)
    return sentences if tables.has_texts else [*sentences, LABELS_ALONE]


def of_traits(effects: list[dict[str, Any]], traits: list[str]) -> list[str]:
    """`effects` are the rows of the table of traits. Each trait with an effect gets a sentence, and the rest one."""
    by_trait = {trait: list(rows) for trait, rows in groupby(effects, itemgetter("trait"))}
    sentences = [_of_a_trait(rows) for rows in by_trait.values() if rows[0]["finding"] != NO_EFFECT]
    if others := [trait for trait, rows in by_trait.items() if rows[0]["finding"] == NO_EFFECT]:
        sentences.append(f"No effect beyond noise was found for {listed(others)}.")
    if len(by_trait) > 1:
        sentences.append("Each trait was tested on its own, allowing for the number of traits.")
    if untested := [trait for trait in traits if trait not in by_trait]:
        sentences.append(
            f"{listed(untested)} cannot be tested. That takes two values, each held by {SMALLEST_GROUP} annotators, "
            "who label some of the same items."
        )
    return sentences


def _of_a_trait(rows: list[dict[str, Any]]) -> str:
    trait = rows[0]
    p_value = "p < 0.001" if trait["p_adjusted"] < 0.001 else f"p = {trait['p_adjusted']:.3f}"
    opening = f'By "{trait["trait"]}", annotators {trait["finding"].replace("differs", "differ")} ({p_value})'
    if trait["finding"] == IN_VIEWS:
        return f"{opening}: they part on particular items, and no group is clearly the stricter."
    lenient, strict = (
        f'"{row["value"]}" ({signed(row["effect"])})'
        for row in (min(rows, key=itemgetter("effect")), max(rows, key=itemgetter("effect")))
    )
    return (
        f"{opening}: the strictest are {strict}, and the most lenient {lenient}. "
        f"That accounts for {trait['variance_explained']:.0%} of the variance in their strictness."
    )


def of_groups(groups: list[dict[str, Any]], telling: list[dict[str, Any]]) -> list[str]:
    """A line for each row of the table of groups, with its telling items. No item is quoted twice."""
    sentences, quoted = [], set()
    for group in groups:
        own = [row for row in telling if row["group"] == group["group"] and row["item"] not in quoted][:_QUOTED_ITEMS]
        quoted |= {row["item"] for row in own}
        size, strictness = counted(group["annotators"], "annotator"), signed(group["strictness"])
        examples = "".join(
            f' It is far from the others on "{shortened(row["text"] or row["item"])}": '
            f"of its annotators {row['their_votes']}; of the others {row['others_votes']}."
            for row in own
        )
        sentences.append(f"{group['group']} is {kind_of_group(group)} ({size}, strictness {strictness}).{examples}")
    return sentences


def kind_of_group(group: dict[str, Any]) -> str:
    """A few words for a row of the table of groups."""
    return _KINDS_OF_GROUPS.get(group["finding"], str(group["finding"]))


def of_items(tables: AuditTables) -> dict[str, str]:
    """A sentence each on the `disputed` items, on the `slips`, and on what to label `next`."""
    disputed = int(tables.items["dispute"].notna().sum())
    beyond = "beyond their general strictness"
    return {
        "disputed": f"Groups differ on {counted(disputed, 'item')}, {beyond}."
        if disputed
        else f"No item was found on which groups differ {beyond}.",
        "slips": f"Likely slips: {counted(len(tables.slips), 'label')}, each far from what its annotator was expected "
        "to say, and with next to nobody agreeing."
        if len(tables.slips)
        else "No label looks like a slip.",
        "next": f"Label these items next: {listed(tables.items['item'].head(_NEXT_ITEMS).tolist(), _NEXT_ITEMS)}. "
        "items.csv lists them all, by the worth of another label. Where it names a group, ask one of those. "
        "members.csv lists who is in each mined group.",
    }


def shortened(text: str, most: int = _QUOTED_CHARACTERS) -> str:
    """On one line. `textwrap.shorten` would leave nothing of a script that has no spaces."""
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most - 1]}\N{HORIZONTAL ELLIPSIS}"


def what_strictness_is(classes: Classes) -> str:
    positive = classes.described(classes.positive)
    if classes.ordinal:
        end = classes.names[0 if flagged_classes(classes)[0] == 0 else -1]
        return (
            f'Strictness is how much nearer to "{end}" an annotator rates than the crowd would on the same items, '
            "as a share of the scale."
        )
    return (
        f"Strictness is how much more often an annotator says {positive} than the crowd would on the same items: "
        "+0.100 is 10 more in 100."
    )


def signed(value: float) -> str:
    return f"{value:+z.3f}" if value == value else ""
