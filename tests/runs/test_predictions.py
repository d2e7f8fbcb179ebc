"""Reading predictions.csv back."""

import pytest
from samples import corpus_with, labels_of

from perspray.errors import InputError
from perspray.runs.predictions import read_predictions


def test_a_damaged_row_outside_the_splits_that_are_read_is_refused(tmp_path):
    corpus, path = corpus_with(labels_of([[0, 1], [1, 1]])), tmp_path / "predictions.csv"
    header = ",".join(["item", "split", "label", *(f"p_{name}" for name in corpus.classes.names)])
    path.write_text(f"{header}\n")
    assert read_predictions(path, corpus, ()) == {}
    path.write_text(f"{header}\r,mine\n")
    with pytest.raises(InputError, match="damaged"):
        read_predictions(path, corpus, ())
