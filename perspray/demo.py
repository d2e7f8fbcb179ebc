"""The demo's synthetic corpus. No person wrote or labelled any of it.

`python -m perspray.demo` prints the tutorial's version of it, as Label Studio would export it.
"""

import json
from typing import Any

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
CARELESS = "synthetic-13"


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


def label_studio_export(items: int = 800, seed: int = 0) -> list[dict[str, Any]]:
    """A task for each distinct text of that corpus, with the faults of a real export.

    A thirteenth annotator opens every second task. They cancel one in ten, and answer the others at random.
    """
    random = np.random.default_rng(seed + 1)
    table = synthetic_corpus(items, seed)
    first_with_its_text = table["item"].isin(table.drop_duplicates("text")["item"])
    tasks = []
    for number, (text, rows) in enumerate(table[first_with_its_text].groupby("text", sort=False), 1):
        annotations = list(map(_annotation, rows["annotator"], rows["label"]))
        if number % 2 == 0:
            is_cancelled = number % 20 == 0
            annotations.append(_annotation(CARELESS, None if is_cancelled else str(random.choice(["rude", "fine"]))))
        tasks.append({"id": number, "data": {"text": text}, "annotations": annotations})
    return tasks


def _annotation(annotator: str, label: str | None) -> dict[str, Any]:
    choice = {"from_name": "tone", "to_name": "text", "type": "choices", "value": {"choices": [label]}}
    return {"completed_by": annotator, "was_cancelled": label is None, "result": [choice] if label else []}


if __name__ == "__main__":
    print(json.dumps(label_studio_export(), indent=1))
