"""Run folders whose probabilities are planted, so that nothing is trained. They hold only what a review reads."""

from dataclasses import asdict

import numpy as np
import pandas as pd
from samples import corpus_of

from perspray.ensembles.ensemble import Ensemble
from perspray.runs.corpus import write_corpus
from perspray.runs.record import BASELINE_PREDICTIONS, MODEL, PREDICTIONS, write_json
from perspray.runs.sheets import write_csv

SPLITS = np.array(["train", "validation", "test"])


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def synthetic_labels(items=900, seed=0):
    """Six annotators, of whom the last three are stricter. `signal` is what a perfect model would read in the text."""
    random = np.random.default_rng(seed)
    signal = random.normal(-1, 2, items)
    item, annotator = np.indices((items, 6)).reshape(2, -1)
    is_rude = random.random(len(item)) < sigmoid(signal[item] + 2 * (annotator // 3) - 1)
    table = pd.DataFrame({"item": item, "annotator": annotator, "label": np.where(is_rude, "rude", "fine")})
    table = table.assign(text="text " + table["item"].astype(str), split=SPLITS[item % 3])
    return table.assign(camp=np.array(["mild", "strict"])[annotator // 3]), signal


def planted_run(folder, table, probabilities, rule="mean", threshold=0.5, groups=None, baseline=None, **data):
    """The probabilities are by the number that ends each text: [texts, classes], or [texts] for the positive class."""
    corpus = corpus_of(table, **data)
    (folder / "model").mkdir(parents=True)
    write_corpus(folder, corpus)
    ensemble = Ensemble(rule, threshold=threshold)
    write_json(folder / MODEL, {"classes": asdict(corpus.classes), "ensemble": asdict(ensemble)})
    write_json(folder / "summary.json", {"format": 2, "winner": {}, "versions": {}})
    (folder / "experiment.yaml").write_text("name: planted")
    write_json(folder / "details.json", {"corpus": {"groups": groups or {}}})
    write_csv(folder / PREDICTIONS, _predictions(corpus, probabilities))
    if baseline is not None:
        write_csv(folder / BASELINE_PREDICTIONS, _predictions(corpus, baseline))
    return folder


def _predictions(corpus, probabilities):
    names, own = corpus.classes.names, probabilities[[int(text.split()[-1]) for text in corpus.texts]]
    if own.ndim == 1:
        own = np.where(np.arange(2) == corpus.classes.positive, own[:, None], 1 - own[:, None])
    table = pd.DataFrame({"split": corpus.splits, "item": corpus.items, "label": np.array(names)[own.argmax(1)]})
    return table.join(pd.DataFrame(own, columns=names).add_prefix("p_")).query("split != 'train'")


def majority_of(table, split):
    """Whether most of these labels say rude, for each item that is not tied."""
    shares = (table["label"] == "rude")[table["split"] == split].groupby(table["item"]).mean()
    return shares[shares != 0.5] > 0.5
