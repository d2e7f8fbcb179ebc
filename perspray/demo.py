"""The demo's synthetic corpus. No person wrote or labelled any of it."""

import numpy as np
import pandas as pd

# Each camp of annotators is bothered by one topic, and everyone by an insult.
TOPICS = {
    "food": ["pizza", "soup", "coffee", "cake", "salad", "bread"],
    "sport": ["football", "tennis", "cricket", "golf", "hockey", "baseball"],
    "music": ["piano", "guitar", "opera", "jazz", "violin", "choir"],
}
_OTHER_TOPICS = ["weather", "traffic", "garden", "office", "train", "museum"]
_OPENINGS = ["I keep hearing about the", "Let us discuss the", "Here is a joke about the", "So much fuss over the"]
_ENDINGS = ["today", "again", "this week", "in our town", "as usual", "once more"]
_INSULTS = ["you idiot", "you fool", "stupid people"]
_CAMP_SIZE = 4


def planted_camps() -> dict[str, list[str]]:
    """{the topic that bothers them: annotators}. Their numbers are interleaved, and give nothing away."""
    return {topic: [f"synthetic-{1 + camp + 3 * n}" for n in range(_CAMP_SIZE)] for camp, topic in enumerate(TOPICS)}


def synthetic_corpus(items: int = 600, seed: int = 0) -> pd.DataFrame:
    """A long table of item, annotator, label and text. Seven of twelve label each item, and 8% of labels are slips."""
    random = np.random.default_rng(seed)
    camp_of = {annotator: topic for topic, camp in planted_camps().items() for annotator in camp}
    subjects = {**TOPICS, "other": _OTHER_TOPICS}
    rows = []
    for item in range(items):
        topic, insult = str(random.choice(list(subjects))), random.random() < 0.25
        words = [random.choice(each) for each in (_OPENINGS, subjects[topic], _ENDINGS)]
        text = " ".join(words) + (f", {random.choice(_INSULTS)}" if insult else "") + "."
        for annotator in random.choice(list(camp_of), 7, replace=False):
            bothered = (insult or camp_of[annotator] == topic) != (random.random() < 0.08)
            rows.append((f"synthetic-item-{item}", str(annotator), "rude" if bothered else "fine", text))
    return pd.DataFrame(rows, columns=["item", "annotator", "label", "text"])
