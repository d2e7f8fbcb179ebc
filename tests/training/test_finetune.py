import contextlib
import subprocess
import sys
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import torch
from samples import save_encoder

from perspray.demo import synthetic_corpus
from perspray.training import finetune
from perspray.training.classifier import Classifier
from perspray.training.encoder import read_encoder
from perspray.training.finetune import fine_tune
from perspray.training.loss import calibrated_loss, class_weights, focal_loss
from perspray.training.spec import Device, Diverged, FineTuneSpec, Hyperparameters, Targets
from perspray.training.tokens import tokenize

TEXTS = synthetic_corpus(120).drop_duplicates("item")["text"].tolist()
INSULTS = np.array(["," in text for text in TEXTS], int)
CPU = Device("cpu", "fp32")


def targets(rows, labels):
    """`labels` is [heads, all items]."""
    return Targets(rows, np.eye(2, dtype="f4")[np.array(labels).T[rows]], np.ones((len(rows), len(labels)), "f4"))


def run(folder, train=(INSULTS,), validation=None, **hyperparameters):
    encoder, tokenizer, _ = read_encoder(folder)
    tokens = tokenize(tokenizer, TEXTS, [""] * len(TEXTS), 32)
    hyperparameters = replace(Hyperparameters(5e-3, 2.0, True, 3, 3, 16, 0.1, "mean", 0), **hyperparameters)
    spec = FineTuneSpec(
        targets(np.arange(80), train),
        targets(np.arange(80, 100), validation or train),
        np.arange(80, 120),
        hyperparameters,
        CPU,
    )
    result, weights = fine_tune(encoder, tokens, spec)
    return result, weights, Classifier.trained(encoder.config, weights, "mean", CPU).predict(tokens, spec.predict)


def test_each_head_learns_its_own_labels_and_the_whole_encoder_moves(encoder):
    result, weights, _ = run(encoder, [INSULTS, 1 - INSULTS], epochs=6)
    np.testing.assert_array_equal(result.logits.argmax(2).T, [INSULTS[80:], 1 - INSULTS[80:]])
    for name, before in read_encoder(encoder)[0].weights.items():
        assert not np.array_equal(weights[f"encoder.{name}"], before), name


def test_it_stops_early_and_keeps_the_best_epoch(encoder):
    result, _, again = run(encoder, validation=[1 - INSULTS], epochs=12, patience=2)
    losses = result.validation_losses
    assert len(losses) == np.argmin(losses) + 3 < 12
    np.testing.assert_allclose(again, result.logits, atol=1e-5)
    train, validation = targets(np.arange(80), [INSULTS]), targets(np.arange(80, 100), [1 - INSULTS])
    mass = torch.tensor(validation.shares * class_weights(train, True))
    assert float(focal_loss(torch.tensor(again[:20]), mass, 2.0).mean()) == pytest.approx(min(losses), rel=1e-4)


@pytest.mark.parametrize(("calibrated", "epoch"), [(False, 0), (True, 2)])
def test_a_drifting_bias_stops_training_only_on_the_raw_loss(encoder, monkeypatch, calibrated, epoch):
    noise, epochs = np.random.default_rng(0).normal(size=len(TEXTS)), count()

    def ever_clearer_and_more_biased(model, tokens, rows):
        done = next(epochs)
        score = INSULTS[rows] - 0.5 + noise[rows] / (1 + done) + 3 * done
        return np.stack([0 * score, score], 1, dtype="f4")[:, None]

    monkeypatch.setattr(Classifier, "predict", ever_clearer_and_more_biased)
    assert np.argmin(run(encoder, patience=1, stop_calibrated=calibrated)[0].validation_losses) == epoch


def test_the_calibrated_loss_is_that_of_a_logistic_regression_on_each_heads_own_items():
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss

    labels = np.array([INSULTS, 1 - INSULTS])
    scores = (labels + np.random.default_rng(0).normal(size=labels.shape)) * [[9], [0.1]] + [[-3], [5]]
    given, seen = targets(np.arange(120), labels), [slice(120), slice(60)]
    given.weights[60:, 1] = 0
    inputs = [(score[rows, None], label[rows]) for score, label, rows in zip(scores, labels, seen, strict=True)]
    losses = [log_loss(y, LogisticRegression(alpha=1e-9, tol=1e-8).fit(x, y).predict_proba(x)) for x, y in inputs]
    logits = np.stack([0 * scores.T, scores.T], 2)
    assert calibrated_loss(logits, given) == pytest.approx(np.mean(losses), abs=1e-3)


def test_the_seed_decides_every_bit(encoder):
    first, same, other = (run(encoder, seed=seed)[0].logits for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, same)
    assert not np.array_equal(first, other)


def test_training_only_the_rows_in_use_equals_training_the_whole_table(encoder, monkeypatch):
    few = run(encoder)[0].logits
    monkeypatch.setattr(finetune, "only_rows_in_use", lambda *_: contextlib.nullcontext())
    np.testing.assert_allclose(run(encoder)[0].logits, few, atol=1e-4)


def test_modernbert_learns_on_the_padded_path(tmp_path):
    folder = save_encoder(tmp_path, "modernbert", cls_token_id=0, sep_token_id=2)
    result, _, again = run(folder, epochs=5)
    np.testing.assert_array_equal(result.logits[:, 0].argmax(1), INSULTS[80:])
    np.testing.assert_allclose(again, result.logits, atol=1e-4)


def test_out_of_memory_or_a_long_batch_takes_smaller_passes_with_the_same_mathematics(tmp_path, monkeypatch):
    folder = save_encoder(tmp_path, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)
    monkeypatch.setattr("perspray.training.classifier._HEAD_DROPOUT", 0.0)
    whole, forward, sizes = run(folder)[0].logits, Classifier.forward, set()

    def cramped(model, tokens):
        if model.training:
            sizes.add(len(tokens.lengths))
            if len(tokens.lengths) > 5:
                raise torch.OutOfMemoryError
        return forward(model, tokens)

    monkeypatch.setattr(Classifier, "forward", cramped)
    np.testing.assert_allclose(run(folder)[0].logits, whole, atol=1e-3)
    assert sizes == {16, 8, 4}

    sizes.clear()
    monkeypatch.setattr("perspray.training.stepper._CPU_TOKENS_A_PASS", 1)
    np.testing.assert_allclose(run(folder)[0].logits, whole, atol=1e-3)
    assert sizes == {1}


def test_a_loss_that_is_not_a_number_is_reported(encoder):
    with pytest.raises(Diverged, match="lower the learning rate"):
        run(encoder, learning_rate=1e30)


@pytest.mark.parametrize("gamma", [0, 0.1, 0.5, 1, 2, 5])
def test_focal_loss_follows_its_formula_and_is_finite_when_saturated(gamma):
    logits, mass = torch.tensor([[0.3, -1.0, 2.0]]), torch.tensor([[0.5, 0.2, 0.3]])
    p = logits.softmax(-1)
    torch.testing.assert_close(focal_loss(logits, mass, gamma), -(mass * (1 - p) ** gamma * p.log()).sum(-1))
    saturated = torch.tensor([[1e4, -1e4], [-1e4, 1e4]], requires_grad=True)
    loss = focal_loss(saturated, torch.tensor([[1.0, 0.0], [1.0, 0.0]]), gamma)
    loss.sum().backward()
    assert loss.tolist() == [0, 2e4]
    assert saturated.grad.isfinite().all()


def test_balanced_weights_are_those_of_scikit_learn():
    from sklearn.utils.class_weight import compute_class_weight

    expected = compute_class_weight("balanced", classes=np.array([0, 1]), y=INSULTS)
    np.testing.assert_allclose(class_weights(targets(np.arange(120), [INSULTS]), True)[0], expected, rtol=1e-6)


def test_training_imports_nothing_else_of_perspray():
    code = "import sys, perspray.training.finetune; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {name.split(".")[1] for name in modules if name.startswith("perspray.")} == {"training", "errors"}
    assert "ray" not in modules
