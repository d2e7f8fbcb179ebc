"""An audit's findings as sentences, for the terminal and the pages alike."""

from perspray.auditing import findings
from perspray.auditing.audit import AuditTables
from perspray.console import counted
from perspray.corpus.corpus import Classes
from perspray.errors import listed

_MOST_NAMES = 8
_WHAT_A_FINDING_MEANS = {
    findings.CARELESS: "Their labels follow neither the other annotators nor the texts.",
    findings.UNEXPLAINED: "Their labels do not follow the other annotators.",
    findings.OWN_VIEW: "They depart from the others, and do so consistently.",
}
LABELS_ALONE = (
    "This audit used the labels alone, which cannot tell the careless from a minority. "
    "Before acting on it, run perspray sweep and audit the run folder, which also uses the texts."
)


def of_annotators(tables: AuditTables) -> list[str]:
    rows = tables.annotators.sort_values("reliability", kind="stable")
    found = {finding: rows["annotator"][rows["finding"] == finding].tolist() for finding in findings.FINDINGS}
    counts = "; ".join(f"{finding}: {len(who):,}" for finding, who in found.items() if who)
    sentences = [f"Findings for {counted(len(rows), 'annotator')}. {counts[0].upper()}{counts[1:]}."]
    for finding, meaning in _WHAT_A_FINDING_MEANS.items():
        if found[finding]:
            sentences.append(f"{finding.capitalize()}: {listed(found[finding], _MOST_NAMES)}. {meaning}")
    return sentences if tables.has_texts else [*sentences, LABELS_ALONE]


def what_strictness_is(classes: Classes) -> str:
    positive = classes.described(classes.positive)
    if classes.ordinal:
        end = classes.names[0 if classes.positive == 0 else -1]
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
