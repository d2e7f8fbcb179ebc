"""The audit of a finished run, which knows the texts as well as the labels."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors import safe_open
from scipy.sparse import csr_array
from tokenizers import Tokenizer

from perspray.auditing.audit import AuditTables, Reading, audit_corpus
from perspray.auditing.topics import topics_of
from perspray.corpus.corpus import Corpus
from perspray.errors import InputError
from perspray.model.fine_tune import TOKENIZER, TRUNK
from perspray.review.groups import unstable_groups
from perspray.runs.predictions import read_predictions
from perspray.runs.record import PREDICTIONS, read_json
from perspray.settings import MINED, OWN_SPLITS
from perspray.training.tokens import tokenize

_EMBEDDINGS = "embeddings.word_embeddings.weight"


def audit_of_run(run: Path, corpus: Corpus) -> AuditTables:
    """`run` needs predictions.csv, details.json and model/, and may be a folder that is still being staged.

    Raises `InputError` if no item has two labels, or if one of those files is damaged.
    """
    corpus = _without_cross_domain_sets(corpus)
    texts = [f"{text} {pair}" for text, pair in zip(corpus.texts, corpus.pairs, strict=True)]
    reading = Reading(topics_of(texts, _embedded(run / "model", corpus)), _predicted(run, corpus))
    facts = read_json(run / "details.json").get("corpus", {})
    return audit_corpus(corpus, reading, _mined_groups(facts, corpus), unstable_groups(facts))


def _without_cross_domain_sets(corpus: Corpus) -> Corpus:
    """Those have no annotators. Their items come last."""
    own = slice(int(np.isin(corpus.splits, OWN_SPLITS).sum()))
    return replace(
        corpus.labelled_only_in(*OWN_SPLITS),
        items=corpus.items[own],
        texts=corpus.texts[own],
        pairs=corpus.pairs[own],
        splits=corpus.splits[own],
    )


def _embedded(model: Path, corpus: Corpus) -> np.ndarray | None:
    """[items, width]: the mean of each text's token embeddings, or None if the model has no frozen trunk.

    Embeddings that were trained have seen the labels. Running the trunk's layers would take minutes.
    """
    description = read_json(model / "model.json")
    if "fine_tunes" not in description:
        raise _damaged(model / "model.json")
    frozen = [trunk["with"] for trunk in description.get("trunks", []) if trunk["layers"]]
    if not frozen:
        return None
    folder = model / description["fine_tunes"][frozen[0]]
    try:
        tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        with safe_open(folder / TRUNK, "numpy") as trunk:
            table = trunk.get_tensor(_EMBEDDINGS)
    # The tokenizers library raises a bare Exception.
    except Exception:
        raise _damaged(folder) from None
    tokens = tokenize(tokenizer, corpus.texts, corpus.pairs, description["max_tokens"])
    shares = np.repeat(1 / tokens.lengths, tokens.lengths).astype(table.dtype)
    bags = csr_array((shares, tokens.ids, np.append(tokens.starts, len(shares))), (len(corpus.items), len(table)))
    return bags @ table


def _predicted(run: Path, corpus: Corpus) -> np.ndarray:
    """[items, classes], with NaN for the items that the model trained on."""
    predicted = np.full((len(corpus.items), len(corpus.classes)), np.nan)
    by_split = read_predictions(run / PREDICTIONS, corpus, ("validation", "test"))
    # Labels that were given with --data may bring items that the run never saw.
    with suppress(InputError):
        by_split |= read_predictions(run / PREDICTIONS, corpus, ("unlabelled",))
    for split, predictions in by_split.items():
        predicted[corpus.rows(split)] = predictions.probabilities
    return predicted


def _mined_groups(facts: dict[str, Any], corpus: Corpus) -> dict[str, np.ndarray]:
    """The run's own, under the names that its report and its model give them. The same people are listed once."""
    groupings = facts.get("groups", {})
    everyone = pd.Index(corpus.annotators)
    names: dict[tuple[int, ...], str] = {}
    for grouping in MINED:
        for name, members in groupings.get(grouping, {}).items():
            if who := tuple(np.flatnonzero(everyone.isin(members)).tolist()):
                names.setdefault(who, name)
    return {name: np.array(who) for who, name in names.items()}


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is missing, cut short or damaged. Running the sweep's command again restores it")
