"""What the labels say of a grouping, in words, for `inspect` and for the report."""

from typing import Any

from perspray.auditing.traits import SIGNIFICANT
from perspray.report import audit_words


def grouping_in_words(facts: dict[str, Any], name: str) -> list[str]:
    """`facts` are those of `inspect_corpus`. A grouping such as `everyone` has no sentence.

    Traits are tested one by one, since pooling them hides the one that matters among those that do not.
    """
    evidence, perspectives = facts["groupings"][name]["evidence"], facts["groupings"][name]["perspectives"]
    if all(member in each["traits"] for member, each in perspectives.items()):
        return _of_traits(facts, list(perspectives))
    sentences = [_agreement_within(evidence)] if evidence else []
    # The details of an earlier release describe no group.
    if mined := facts.get("mined", {}).get(name):
        # Groups that differ by chance alone would still have items on which they are far apart.
        is_chance = evidence and evidence["p_value"] > SIGNIFICANT and not evidence["unbeaten"]
        sentences += audit_words.of_groups(mined["groups"], [] if is_chance else mined["telling_items"])
    return sentences


def _of_traits(facts: dict[str, Any], members: list[str]) -> list[str]:
    if "trait_effects" not in facts:
        return ["perspray audit tests each of these traits."]
    traits = [name for name, values in facts["traits"].items() if any(f"{name}: {each}" in members for each in values)]
    return audit_words.of_traits([row for row in facts["trait_effects"] if row["trait"] in traits], traits)


def _agreement_within(evidence: dict[str, Any]) -> str:
    mined = evidence["stability"] is not None
    if evidence["p_value"] <= SIGNIFICANT:
        finding = "more than random groups do"
    elif evidence.get("unbeaten"):
        finding = "more than any other groups tried, but the annotators are too few to rule out chance"
    else:
        finding = "no more than random groups do"
    stability = (
        f" Stability between halves of the items: {evidence['stability']:.2f} (1 is the same groups, 0 chance)."
        if mined
        else ""
    )
    items = "held-out training items" if mined else "training items"
    return (
        f"On {items}, these groups agree within themselves {finding} "
        f"({evidence['gain']:+z.3f}, p = {evidence['p_value']:.3f}).{stability}"
    )
