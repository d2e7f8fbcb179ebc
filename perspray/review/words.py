"""Classes and thresholds, as a reader who did not run the sweep would say them."""

from perspray.corpus.corpus import Classes
from perspray.ensembles.threshold import flagged_classes

_MOST_VALUES = 5


def flagged_labels(classes: Classes) -> str:
    """As in '"rude" or "abusive"'. They are the user's own labels, since a class of several is named "positive"."""
    flagged = flagged_classes(classes)
    if len(flagged) > 1 and flagged[0] == 0:
        return f'"{classes.names[flagged[-1]]}" or lower'
    if len(flagged) > 1:
        return f'"{classes.names[flagged[0]]}" or higher'
    values = classes.values[flagged[0]]
    if not 0 < len(values) <= _MOST_VALUES:
        return classes.described(int(flagged[0]))
    return " or ".join(f'"{value}"' for value in values)


def flagged_items(classes: Classes) -> str:
    if classes.ordinal and len(classes) > 2:
        return f"items whose median rating is {flagged_labels(classes)}"
    return f"items whose majority label is {flagged_labels(classes)}"


def threshold_figure(threshold: float) -> str:
    """A short one in full, and one that the sweep fitted to three figures, or to more if those would make it 1."""
    short = f"{threshold:.3g}"
    return f"{threshold:.8g}" if round(threshold, 8) == threshold or short == "1" else short
