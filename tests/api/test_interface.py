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
from sweeps import unpack_release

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


def test_a_table_of_its_training_labels_tells_a_format_1_run_its_splits(tmp_path):
    release = unpack_release(1, tmp_path)
    from_file = perspray.evaluate(release / "run", release / "labels.csv").scores
    labels = pd.read_csv(release / "labels.csv")
    (release / "labels.csv").unlink()
    evaluation = perspray.evaluate(release / "run", labels)
    assert list(from_file) == ["train", "validation", "test"] and evaluation.scores.equals(from_file)
    assert "not known here" not in str(evaluation)


def test_audit_threshold_and_compare_give_what_their_commands_print(cli, dataset, capsys):
    calls = {
        ("audit", "labels.csv", "--out=audit"): lambda: perspray.audit(dataset, "audit"),
        ("threshold", "runs/labels", "--recall=0.8"): lambda: perspray.threshold("runs/labels", recall=0.8),
        ("compare", "runs/other", "runs/labels"): lambda: perspray.compare("runs/other", "runs/labels"),
    }
    for command, call in calls.items():
        result = call()
        result.show()
        assert capsys.readouterr().out == cli(*command)[1]
        assert tables_in_a_notebook(result)


def test_predict_takes_another_threshold_for_one_call(cli, examples):
    def predicted(*options):
        _, out, err = cli("predict", "runs/labels", "labels.csv", *options)
        return pd.read_csv(StringIO(out)), err

    usual, _ = predicted()
    threshold = usual["p_rude"].quantile(0.1) + 1e-5
    lower, err = predicted("--threshold", threshold)

    assert (lower["label"] == "rude").equals(lower["p_rude"] >= threshold) and f"at least {threshold:.4g}" in err
    assert lower["p_rude"].equals(usual["p_rude"]) and not lower["label"].equals(usual["label"])
    assert predicted()[0].equals(usual)
    status, out, err = cli("predict", "runs/labels", "labels.csv", "--threshold", 20)
    assert (status, out) == (2, "") and "For 20%, write 0.2" in err


def test_a_class_of_several_labels_is_named_with_them_wherever_the_terminal_speaks_of_it(cli, examples):
    labels = pd.read_csv("labels.csv")
    labels.loc[(labels["label"] == "rude") & (labels.index % 2 == 0), "label"] = "vile"
    labels.to_csv("three.csv", index=False)
    merged = "--set=data.positive=[rude, vile]"
    for command in (
        ("inspect", "three.csv", merged),
        ("sweep", "three.csv", merged, *as_options(QUICK)),
        ("predict", "runs/three", "three.csv", "--out=predicted.csv"),
        ("evaluate", "runs/three", "three.csv"),
    ):
        printed = "".join(cli(*command)[1:])
        assert printed.count('"positive" (labelled "rude", "vile")') == printed.count('"positive"') == 1, printed


def test_a_folder_may_begin_with_a_tilde_and_settings_in_its_place_are_refused(examples, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    assert perspray.sweep("labels.csv", "~/run", QUICK, quiet=True).folder == Path.cwd() / "run"
    assert perspray.load("~/run").classes == ["fine", "rude"]
    with pytest.raises(perspray.InputError, match="`out` should be the path of a folder, and is a dict"):
        perspray.sweep("labels.csv", QUICK)
    with pytest.raises(perspray.InputError, match="`settings` should be a dict"):
        perspray.inspect("labels.csv", ["seeds=3"])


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
