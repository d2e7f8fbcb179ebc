"""The commands that review a run, on folders from releases that did not keep the corpus."""

import json
import re
import shutil

import pandas as pd
import pytest
from sweeps import unpack_release

import perspray


@pytest.fixture(params=[1, 2])
def run(request, tmp_path):
    """Its settings name a folder, `moved`, that does not exist. Its labels are beside it."""
    run = unpack_release(request.param, tmp_path) / "run"
    settings = run / "experiment.yaml"
    settings.write_text(settings.read_text().replace(f"/tmp/format-{request.param}", str(tmp_path / "moved")))
    return run


def winner(run):
    return json.loads((run / "summary.json").read_text())["winner"]


def test_threshold_and_compare_ask_for_the_data_and_then_give_the_releases_scores(run, cli):
    labels, expected = run.parent / "labels.csv", winner(run)["test"]
    for command in ("threshold", run), ("compare", run, run):
        status, _, err = cli(*command)
        assert status == 2 and "--data" in err
    for data in labels, pd.read_csv(labels):
        recall, precision, _ = perspray.threshold(run, data=data).scores.query("split == 'test'")["value"]
        assert (recall, precision) == pytest.approx((expected["recall"], expected["precision"]))
    scores = perspray.compare(run, run, data=labels).scores.set_index("metric")["first"].to_dict()
    assert scores == pytest.approx({metric: expected[metric] for metric in scores})


def test_a_threshold_is_saved(run):
    saved = perspray.threshold(run, value=0.3, save=True, data=run.parent / "labels.csv")
    assert perspray.load(run).threshold == 0.3 and 'does not keep the labels of "other"' in str(saved)
    assert winner(run)["cross_domain"]["other"]["recall"] is None
    assert "threshold of 0.3," in (run / "report.html").read_text()


def test_the_report_has_a_note_until_the_data_is_back(run, cli):
    status, out, _ = cli("report", run)
    assert status == 0 and "does not keep its labels" in out
    assert re.search("does not keep its labels.*The winner", (run / "report.html").read_text(), re.S)
    (run.parent / "moved").mkdir()
    shutil.copy(run.parent / "labels.csv", run.parent / "moved")
    out = cli("report", run)[1]
    assert "catches" in out and re.search("model (trained )?on the majority vote", out)
    assert 'id="annotators"' in (run / "report.html").read_text()
