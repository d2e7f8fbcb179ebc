"""`perspray evaluate`: a stored model's scores on other labels."""

import numpy as np
import pandas as pd

from perspray.corpus import columns
from perspray.corpus.corpus import Corpus, Labels
from perspray.corpus.layout import annotator_columns
from perspray.corpus.load import load_corpus, with_test_set
from perspray.corpus.sources import read_source, source_name
from perspray.ensembles.metrics import Goal, Scorer
from perspray.ensembles.truth import Truth
from perspray.model.model import Model
from perspray.model.predict import text_columns_for
from perspray.settings import Experiment


def evaluate(model: Model, experiment: Experiment) -> pd.DataFrame:
    """Columns split, metric and value. The split is "all", unless the table has a split column of its own."""
    data, search = experiment.data, experiment.search
    table, source = read_source(data, [data.item, data.annotator, *model.text_columns]), source_name(data)
    if not data.texts_path:
        data = data.model_copy(update={"text": text_columns_for(model, table, data.text, source)})
    split = data.split is not False and columns.find(table, "split", data.split, source)
    if annotator_columns(list(table), data, source) or columns.find(table, "annotator", data.annotator, source):
        corpus = load_corpus(data.model_copy(update={"traits": {}, "validation_share": 0}), table, model.definition)
        if not split:
            corpus.splits[corpus.splits != "unlabelled"] = "all"
    else:
        nothing = np.empty(0, int)
        corpus = Corpus(nothing, [], [], nothing, nothing, Labels(nothing, nothing, nothing), model.definition)
        for name, part in table.groupby(table[split] if split else np.full(len(table), "all")):
            corpus = with_test_set(corpus, str(name), part, data, "data")
    goal, rows = Goal(search.metric, search.precision, search.recall), []
    for name in sorted(set(corpus.splits) - {"unlabelled"}):
        verdict, _ = model.judge((corpus.texts[row], corpus.pairs[row]) for row in corpus.rows(name))
        rows += [(name, *each) for each in Scorer(verdict, Truth.of(corpus, name), goal).every_score().items()]
    # A model holds no annotator ids, so it cannot say which perspective speaks for whom.
    rows = [row for row in rows if not row[1].startswith("annotator_")]
    return pd.DataFrame(rows, columns=["split", "metric", "value"])
