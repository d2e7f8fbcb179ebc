"""An export as a stock sequence classifier."""

import json

import numpy as np
import pytest
import transformers
from samples import annotations, save_encoder

import perspray
from perspray.api.export import export
from perspray.runs.corpus import corpus_of_run
from perspray.serving.texts import texts_in


def loaded_whole(folder):
    model, loading = transformers.AutoModelForSequenceClassification.from_pretrained(folder, output_loading_info=True)
    assert not any(loading.values()) and "auto_map" not in json.loads((folder / "config.json").read_text())
    return model


@pytest.mark.parametrize("name", ["pairs_run", "ratings_run", "selected_run"])
def test_a_stock_pipeline_loads_it_whole_and_answers_nearly_as_the_winner(name, request, run_card, tmp_path):
    run = request.getfixturevalue(name)
    result, winner = export(run, "transformers", tmp_path, quiet=True), perspray.load(run)
    assert result.files == ["README.md", "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
    assert list(loaded_whole(tmp_path).config.id2label.values()) == winner.classes

    texts = texts_in(corpus_of_run(run), "validation")
    got = run_card(tmp_path, texts)
    probabilities = np.array([[each[name] for name in winner.classes] for each in got["probabilities"]])
    expected = winner.predict_proba(texts)
    moved = np.abs(probabilities - expected).mean()
    assert moved < np.abs(expected - expected.mean(0)).mean() / 3; print("MOVED", name, moved, np.abs(expected - expected.mean(0)).mean())
    assert result.moved["mean"]["probabilities"] == pytest.approx(moved, abs=1e-5)
    assert result.moved["mean"]["label"] == pytest.approx(np.mean(np.array(got["labels"]) != winner.predict(texts)))


@pytest.mark.parametrize("kind", ["distilbert", "mpnet"])
def test_other_encoders_are_distilled_too(small_sweep, tmp_path, kind):
    encoder = save_encoder(tmp_path / "encoder", kind, num_hidden_layers=1)
    run = small_sweep(annotations(200), encoders=[str(encoder)], groupings="everyone")
    assert export(run, "transformers", tmp_path / "out", quiet=True).moved["mean"]["probabilities"] < 0.05
    assert loaded_whole(tmp_path / "out").config.model_type == kind


def test_a_student_that_has_learnt_nothing_is_refused(pairs_run, tmp_path, monkeypatch):
    monkeypatch.setattr("perspray.serving.to_transformers.distil", lambda *_: None)
    with pytest.raises(perspray.SweepError, match="Noise explains a loss of"):
        export(pairs_run, "transformers", tmp_path / "new/out", quiet=True)
    assert list(tmp_path.iterdir()) == []
