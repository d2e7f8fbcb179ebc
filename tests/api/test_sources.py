"""The same labels make the same corpus, in whichever form they are given."""

import pytest
from datasets import ClassLabel, Dataset, DatasetDict, Features, List, Value
from samples import annotations

from perspray import InputError
from perspray.api.sources import data_and_frame, experiment_and_frame
from perspray.corpus.load import load_corpus

LABELS = annotations(60)


def read(source, settings=None):
    experiment, frame = experiment_and_frame(source, settings)
    corpus = load_corpus(experiment.data, frame, for_training=False)
    item, annotator, value = vars(corpus.labels).values()
    names = [corpus.classes.names[each] for each in value]
    labels = zip(corpus.items[item], corpus.splits[item], corpus.annotators[annotator], names, strict=True)
    return list(labels), corpus.texts, list(corpus.traits)


FORMS = {
    "a DataFrame": lambda: LABELS,
    "categories": lambda: LABELS.astype("category"),
    "a Dataset": lambda: Dataset.from_pandas(LABELS),
    "a Dataset with pandas' index": lambda: Dataset.from_pandas(LABELS.sample(frac=1, random_state=0)),
    "a selection": lambda: Dataset.from_pandas(annotations(70)).select(range(len(LABELS))).with_format("numpy"),
    "class labels": lambda: Dataset.from_pandas(LABELS).class_encode_column("label").class_encode_column("annotator"),
    "splits": lambda: DatasetDict(
        {name: Dataset.from_pandas(rows.drop(columns="split")) for name, rows in LABELS.groupby("split")}
    ),
    "one split": lambda: DatasetDict(train=Dataset.from_pandas(LABELS)),
}


@pytest.mark.parametrize("form", FORMS)
def test_data_in_memory_reads_as_its_file_does(form, tmp_path):
    LABELS.to_csv(tmp_path / "labels.csv", index=False)
    assert read(FORMS[form]()) == read(tmp_path / "labels.csv")


def test_a_class_label_of_minus_one_gives_no_vote():
    numbers = LABELS.assign(label=[-1, *(LABELS["label"][1:] == "rude").astype(int)])
    dataset = Dataset.from_pandas(numbers).cast_column("label", ClassLabel(names=["fine", "rude"]))
    assert read(dataset) == read(LABELS[1:])


def test_class_labels_in_a_list_get_their_names():
    features = Features(text=Value("string"), labels=List(ClassLabel(names=["fine", "rude"])))
    dataset = Dataset.from_dict({"text": ["a", "b"], "labels": [[1, -1, 0], None]}, features)
    assert experiment_and_frame(dataset)[1]["labels"].tolist() == [["rude", None, "fine"], None]


@pytest.mark.parametrize("source", [[1], Dataset.from_pandas(LABELS).to_iterable_dataset(), DatasetDict()])
def test_anything_else_is_refused_by_name(source):
    with pytest.raises(InputError, match=type(source).__name__):
        experiment_and_frame(source)


def test_a_runs_data_is_its_settings_or_a_table(labels_csv):
    assert data_and_frame(None) == (None, None)
    data, frame = data_and_frame(labels_csv)
    assert (data.path, data.model_fields_set, frame) == (str(labels_csv), {"path"}, None)
    data, frame = data_and_frame(LABELS)
    assert data is None and frame is LABELS
