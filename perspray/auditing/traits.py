"""Whether annotators who differ in a trait label differently. The unit is the annotator, never the label."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc, stdtrit

from perspray.auditing.marks import Marks
from perspray.auditing.strictness import Strictness
from perspray.perspectives.anonymity import SMALLEST_GROUP
from perspray.perspectives.leanings import top_directions

COLUMNS = [
    *("trait", "value", "annotators", "effect", "effect_low", "effect_high"),
    *("variance_explained", "p_strictness", "p_views", "p_adjusted", "finding"),
]
IN_STRICTNESS = "differs in strictness"
IN_VIEWS = "differs in views"
IN_BOTH = "differs in strictness and views"
NO_EFFECT = "no effect beyond noise"
SIGNIFICANT = 0.05
_DIRECTIONS = 3
# Most of what traits do is strictness, so its test gets most of the 5%.
_SHARE_FOR_STRICTNESS = 0.8


def trait_effects(traits: dict[str, dict[str, np.ndarray]], marks: Marks, strictness: Strictness) -> pd.DataFrame:
    """A row for each value of each trait that can be tested. The columns from `variance_explained` on are the trait's.

    `p_adjusted` allows for both tests and, by Holm's rule, for the number of traits.
    """
    marks = marks.shared()
    if not traits or not len(marks.labels):
        return pd.DataFrame(columns=COLUMNS)
    corrected = marks.values - strictness.shrunk[marks.labels.annotator]
    departures = marks.less_own_mean(corrected - marks.of_colleagues(corrected) / marks.colleagues[:, None])
    views = top_directions(marks.labels, marks.annotators, departures, _DIRECTIONS)[1]
    tables = [_one_trait(values, strictness, views).assign(trait=trait) for trait, values in traits.items()]
    if not (tables := [table for table in tables if len(table)]):
        return pd.DataFrame(columns=COLUMNS)

    shares = np.array([_SHARE_FOR_STRICTNESS, 1 - _SHARE_FOR_STRICTNESS])
    p_values = np.array([table[["p_strictness", "p_views"]].iloc[0] for table in tables]) / shares
    rising = np.argsort(p_values.min(1), kind="stable")
    adjusted = 0.0
    for place, index in enumerate(rising):
        of_each_test = np.clip(p_values[index] * (len(tables) - place), adjusted, 1)
        adjusted = of_each_test.min()
        in_strictness, in_views = of_each_test <= SIGNIFICANT
        finding = [[NO_EFFECT, IN_VIEWS], [IN_STRICTNESS, IN_BOTH]][int(in_strictness)][int(in_views)]
        tables[index] = tables[index].assign(p_adjusted=adjusted, finding=finding)
    return pd.concat([tables[index] for index in rising], ignore_index=True)[COLUMNS]


def _one_trait(values: dict[str, np.ndarray], strictness: Strictness, views: np.ndarray) -> pd.DataFrame:
    """A weighted analysis of variance on strictness, and Pillai's test on the `views` [annotators, directions]."""
    has_value, is_measured = np.full(len(views), -1), ~np.isnan(strictness.value)
    for index, annotators in enumerate(values.values()):
        # The effect of a value that one or two people hold would show which of the annotators they are.
        if is_measured[annotators].sum() >= SMALLEST_GROUP:
            has_value[annotators] = index
    tested = (has_value >= 0) & is_measured
    present, group, sizes = np.unique(has_value[tested], return_inverse=True, return_counts=True)
    between, within = len(present) - 1, len(group) - len(present)
    if between < 1:
        return pd.DataFrame()

    weights = 1 / (strictness.error[tested] ** 2 + strictness.spread)
    effects, explained, total = _split_variance(strictness.value[tested], group, weights)
    noise = max(total - explained, 1e-12) / within
    margins = stdtrit(within, 0.975) * np.sqrt(noise / np.bincount(group, weights))
    of_views = [_split_variance(each, group, np.ones(len(group)))[1:] for each in views[tested].T]
    pillai = (len(group) - 1) * sum(part / whole for part, whole in of_views if whole > 1e-12)
    return pd.DataFrame(
        {
            "value": np.array(list(values), object)[present],
            "annotators": sizes,
            "effect": effects,
            "effect_low": effects - margins,
            "effect_high": effects + margins,
            # Omega squared, which is near 0 by chance however many values there are.
            "variance_explained": max(0, (explained - between * noise) / (total + noise)),
            "p_strictness": fdtrc(between, within, explained / between / noise),
            "p_views": chdtrc(between * len(of_views), pillai),
        }
    )


def _split_variance(values: np.ndarray, group: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Each group's mean, the sum of squares between the groups, and the whole sum of squares."""
    means, overall = np.bincount(group, weights * values) / np.bincount(group, weights), np.average(values, 0, weights)
    return means, float(weights @ (means[group] - overall) ** 2), float(weights @ (values - overall) ** 2)
