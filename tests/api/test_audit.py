"""`perspray audit`, on a table and on a run, and what `inspect` shares with it."""

import json
import re
import shutil

import pandas as pd
import pytest
from engines import without_ray
from samples import annotations, save_encoder
from sweeps import contents, unpack_release

import perspray
from perspray.demo import CARELESS, label_studio_export
from perspray.model.fine_tune import TRUNK
from perspray.report.audit import FILES
from perspray.report.audit_words import LABELS_ALONE
from perspray.runs.record import RECORD


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    annotations(300).to_csv("table.csv", index=False)
    return tmp_path / "table.csv"


@pytest.fixture
def run(hostile_run, tmp_path):
    return shutil.copytree(hostile_run.folder, tmp_path / "run")


def test_a_table_gives_the_files_and_says_that_labels_alone_are_not_enough(table, cli):
    status, out, _ = cli("audit", table)
    folder = table.parent / "runs/table-audit"
    assert status == 0 and {path.name for path in folder.glob("[!.]*")} == {*FILES, RECORD}
    assert LABELS_ALONE in out and LABELS_ALONE in (folder / "audit.html").read_text()
    written = pd.read_csv(folder / "annotators.csv")
    columns = "annotator labels strictness strictness_low strictness_high agreement reliability finding"
    assert list(written) == columns.split()
    pd.testing.assert_frame_equal(written, perspray.audit(table).annotators, check_dtype=False)


def test_the_same_command_writes_the_same_bytes(table, cli):
    assert [cli("audit", table, "--out", name)[0] for name in ("first", "second")] == [0, 0]
    assert contents(table.parent / "first") == contents(table.parent / "second")


def test_a_table_needs_no_texts_and_an_export_is_read(table):
    assert len(perspray.audit(annotations().drop(columns="text")).annotators) == 12
    table.with_suffix(".json").write_text(json.dumps(label_studio_export()))
    assert perspray.audit("table.json").annotators.nsmallest(1, "reliability")["annotator"].item() == CARELESS


def test_only_settings_with_no_effect_are_said_to_have_none(table, cli):
    out = cli("audit", table, "--set", "synthetic=true", "--set", "name=mine", "--set", "data.positive=fine")[1]
    assert out.startswith("Synthetic corpus") and 'says "fine" than' in out and "mine-audit" in out
    assert "no effect on an audit" not in out
    assert 'no effect on an audit: "seeds".' in cli("audit", table, "--set", "synthetic=true", "--set", "seeds=2")[1]


def test_a_file_of_the_users_is_never_replaced(table, cli):
    (table.parent / "items.csv").write_text("mine")
    status, _, err = cli("audit", table, "--out", ".")
    assert status == 2 and "items.csv" in err and (table.parent / "items.csv").read_text() == "mine"


def test_bad_input_is_refused_with_its_cause(table, run, cli):
    annotations().drop_duplicates("item").to_csv("single.csv", index=False)
    (table.parent / "unfinished/fine-tunes").mkdir(parents=True)
    causes = {
        ("single.csv",): "No item has two labels",
        (table, "--out", table): "is a file",
        (table, "--data", table): "not a run folder",
        ("unfinished",): "no finished sweep",
        (run / "model",): "is a model",
        (run, "--set", "data.positive=fine"): "also give --data",
    }
    for arguments, cause in causes.items():
        status, _, err = cli("audit", *arguments)
        assert status == 2 and cause in err, arguments


def test_a_run_is_audited_with_its_texts_and_its_own_groups_and_is_left_as_it_was(run):
    before = contents(run)
    found = perspray.audit(run)
    assert found.folder == run / "audit" and found.has_texts and LABELS_ALONE not in str(found)
    assert {name: each for name, each in contents(run).items() if not name.startswith("audit/")} == before
    mined = json.loads((run / "details.json").read_text())["corpus"]["groups"]["clusters"]
    assert found.members.groupby("group")["annotator"].agg(list).to_dict() == mined
    assert len(found.items) == 401 and found.items["item"][0] == "new"


def test_a_frozen_trunk_is_read_for_the_topics_and_a_damaged_one_is_named(tmp_path, cli):
    (tmp_path / "export.json").write_text(json.dumps(label_studio_export(400)))
    settings = {
        "encoders": [str(save_encoder(tmp_path / "encoder"))],
        "training": {"frozen_layers": 1, "epochs": 1, "learning_rate": 1e-2, "focal_gamma": 0, "precision": "fp32"},
        "search.max_gpus": 0,
    }
    with without_ray():
        run = perspray.sweep(tmp_path / "export.json", tmp_path / "run", settings, quiet=True).folder
    assert perspray.audit(run).annotators.query("finding == 'careless'")["annotator"].tolist() == [CARELESS]
    next((run / "model").rglob(TRUNK)).write_bytes(b"cut short")
    status, _, err = cli("audit", run)
    assert status == 2 and "damaged" in err


def test_users_text_stays_text_in_the_page_the_tables_and_the_terminal(run, cli):
    out = cli("audit", run)[1]
    page = (run / "audit/audit.html").read_text()
    assert "\x1b" not in out and "&lt;img src=x" in page
    assert page.count("<script") == 1 and not re.search(r"<img|bad\{\$<b>", page)
    assert pd.read_csv(run / "audit/items.csv")["item"][1:].str.startswith("'=").all()


@pytest.mark.parametrize("number", [1, 2])
def test_a_released_run_is_audited(number, tmp_path):
    run = unpack_release(number, tmp_path) / "run"
    found = perspray.audit(run, settings={"name": "mine"}, data=tmp_path / "labels.csv")
    assert 'no effect on an audit: "name"' in str(found)
    assert found.has_texts and found.annotators["reliability"].min() > 0.3


def test_inspect_tests_each_trait_as_the_audit_does_and_describes_its_groups(table):
    labels = annotations(300)
    number = labels["annotator"].str.extract(r"(\d+)")[0].astype(int)
    labels["shift"] = (number <= 6).map({True: "day", False: "night"})
    inspected, audited = perspray.inspect(labels), perspray.audit(labels)
    pd.testing.assert_frame_equal(pd.DataFrame(inspected.facts["trait_effects"]), audited.traits, check_dtype=False)
    for text in str(inspected), str(audited):
        assert 'By "camp", annotators differ in views' in text
        assert 'No effect beyond noise was found for "shift"' in text
    assert re.search(
        r'cluster \S+ is .* \(\d annotators, strictness .*\)\. It is far from the others on ".*": of its',
        str(inspected),
    )
