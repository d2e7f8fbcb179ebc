"""The Python interface, against the command line."""

import doctest
import inspect
import json
import subprocess
import sys
from io import StringIO
from pathlib import Path

import pandas as pd
import pytest
import torch
from datasets import Dataset
from IPython.core.formatters import DisplayFormatter

import perspray
from perspray.cli import app

FUNCTIONS = [name for name in perspray.__all__ if name.islower()]
QUICK = {"groupings": "everyone", "search.trials": 1, "training.epochs": 1}


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def as_options(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


def tables_in_a_notebook(result):
    shown, _ = DisplayFormatter().format(result)
    assert shown["text/plain"] == str(result)
    tables = [each.split("</table>")[0] for each in shown["text/html"].split("<table")[1:]]
    assert tables
    return tables


@pytest.fixture
def dataset(examples):
    return Dataset.from_pandas(pd.read_csv("labels.csv")).class_encode_column("label")


def test_each_command_but_two_has_a_function_of_its_name():
    commands = {each.callback.__name__ for each in app.registered_commands}
    assert commands - set(FUNCTIONS) == {"predict", "report"}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_describes_its_arguments_and_has_an_example(name):
    function = getattr(perspray, name)
    text = inspect.getdoc(function)
    assert [each for each in inspect.signature(function).parameters if f"\n    {each}: " not in text] == []
    assert "\nReturns:\n" in text and "\nRaises:\n" in text
    assert any(example.want for example in doctest.DocTestParser().get_examples(text))


def test_importing_perspray_imports_no_library():
    imported = python("import sys, perspray; print(*sys.modules)")
    assert not {"torch", "ray", "pandas", "numpy", "pydantic"} & set(imported)


def test_inspecting_a_dataframe_imports_neither_torch_nor_ray():
    code = "import sys, perspray, perspray.demo as d; perspray.inspect(d.synthetic_corpus(50)); print(*sys.modules)"
    assert not {"torch", "ray", "datasets"} & set(python(code))


@pytest.mark.parametrize("first", ["import perspray.sweep", "from perspray.sweep import main"])
def test_sweep_stays_the_function_though_the_module_of_that_name_is_imported(first):
    code = f"{first}; import perspray; from perspray import sweep; print(perspray.sweep is sweep is perspray.run_sweep)"
    assert python(code) == ["True"]


def test_inspect_gives_what_the_command_prints(cli, dataset):
    found = perspray.inspect(dataset, {"clusters": 3})
    assert found.facts == json.loads(cli("inspect", "labels.csv", "--set=clusters=3", "--json")[1])
    assert found.classes.set_index("class")["labels"].equals(
        pd.read_csv("labels.csv")["label"].value_counts().sort_index().rename("labels")
    )
    assert len(tables_in_a_notebook(found)) == 1 + len(found.facts["groupings"])


def test_a_dataset_resumes_the_sweep_of_its_file_and_the_run_shows_what_the_command_prints(cli, dataset, capsys):
    assert cli("sweep", "labels.csv", "--out", "run", *as_options(QUICK))[0] == 0

    run = perspray.sweep(dataset, "run", QUICK, quiet=True)

    assert run.summary["fine_tunes"]["trained"] == 0 and not Path(run, "earlier").exists()
    assert capsys.readouterr() == ("", "")
    run.show()
    assert capsys.readouterr().out == cli("report", "run")[1]
    assert f"<td>{run.summary['winner']['test']['macro_f1']:.3f}</td>" in tables_in_a_notebook(run)[0]


def test_a_dry_run_counts_what_is_stored_and_changes_nothing(dataset):
    threads = torch.get_num_threads()
    planned = perspray.sweep(dataset, "run", QUICK, dry_run=True)
    assert planned.seconds > 0 and planned.systems["stored"].sum() == 0 and tables_in_a_notebook(planned)
    assert torch.get_num_threads() == threads and not Path("run").exists()

    trained = perspray.sweep(dataset, "run", QUICK, quiet=True).summary["fine_tunes"]["trained"]
    assert perspray.sweep(dataset, "run", QUICK, dry_run=True).systems["stored"].sum() == trained


def test_evaluate_gives_what_the_command_prints(cli, dataset):
    printed = pd.read_json(StringIO(cli("evaluate", "runs/labels", "labels.csv", "--json")[1]))
    for model in Path("runs/labels"), perspray.load("runs/labels"):
        evaluation = perspray.evaluate(model, dataset)
        pd.testing.assert_frame_equal(evaluation.scores, printed, check_dtype=False)
    assert list(evaluation.scores) == ["train", "validation", "test"] and tables_in_a_notebook(evaluation)


def test_predict_takes_another_threshold(cli, examples):
    predicted = pd.read_csv(StringIO(cli("predict", "runs/labels", "labels.csv", "--threshold", 0.2)[1]))
    usual = pd.read_csv(StringIO(cli("predict", "runs/labels", "labels.csv")[1]))
    assert (predicted["label"] == "rude").equals(predicted["p_rude"] >= 0.2)
    assert predicted["p_rude"].equals(usual["p_rude"]) and not predicted["label"].equals(usual["label"])


def test_nested_settings_keep_the_sources_path_and_are_left_as_they_were(labels_csv):
    settings = {"data": {"positive": "fine"}, "data.negative": "rude", "groupings": ["everyone"]}
    assert perspray.inspect(labels_csv, settings).facts["positive"] == "fine"
    assert settings["data"] == {"positive": "fine"}


def test_a_cluster_needs_its_file_and_labels_in_a_file(labels_csv, tmp_path):
    with pytest.raises(perspray.InputError, match="no such file"):
        perspray.sweep(labels_csv, tmp_path / "run", cluster=tmp_path / "cluster.yaml")
    with pytest.raises(perspray.InputError, match="Save the labels"):
        perspray.sweep(pd.read_csv(labels_csv), tmp_path / "run", cluster=tmp_path / "cluster.yaml")


def test_in_a_notebook_the_users_words_stay_text(labels_csv):
    labels = pd.read_csv(labels_csv).replace({"rude": "<b>\x1b[31m", "synthetic-1": "<script>"})
    found = perspray.inspect(labels, {"groupings": [{"name": "<i>", "traits": "camp"}, "clusters"]})
    page = found._repr_html_()
    for tag in "b", "script", "i":
        assert f"&lt;{tag}&gt;" in page and f"<{tag}>" not in page
    assert "\x1b" not in page + str(found)
