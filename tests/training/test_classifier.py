import numpy as np
import pytest
import torch
from samples import save_encoder
from transformers import AutoModel, AutoTokenizer

from perspray.training.classifier import Classifier
from perspray.training.dropout import PooledDropout
from perspray.training.encoder import read_encoder
from perspray.training.spec import Device
from perspray.training.tokens import tokenize

TEXTS = ["pizza", "here is a joke about the jazz today, you fool.", "the weather again", "golf " * 60]
PAIRS = ["", "let us discuss the soup", "you idiot", "tennis " * 30]
PACKED = {"bert": {}, "distilbert": {}, "roberta": {"type_vocab_size": 1}, "xlm-roberta": {"type_vocab_size": 1}}
PADDED = {"modernbert": {"local_attention": 8, "cls_token_id": 0, "sep_token_id": 2}, "mpnet": {}}


@pytest.fixture(scope="module", params=[*PACKED, *PADDED])
def folder(request, tmp_path_factory):
    # Wide initial weights, so that attention and positions matter to the result.
    options = (PACKED | PADDED)[request.param] | {"initializer_range": 0.3}
    return save_encoder(tmp_path_factory.mktemp("encoder") / request.param, request.param, **options)


def classifier(folder, pooling, precision="fp32"):
    encoder, tokenizer, _ = read_encoder(folder)
    torch.manual_seed(0)
    model = Classifier(encoder, 2, 3, pooling, Device("cpu", precision)).eval()
    model.shared.data.normal_(std=0.2)
    return model, tokenize(tokenizer, TEXTS, PAIRS, 64)


@pytest.mark.parametrize("as_on_a_gpu", [False, True])
@pytest.mark.parametrize("pooling", ["mean", "first"])
def test_logits_and_gradients_equal_the_stock_padded_model(folder, pooling, as_on_a_gpu):
    model, tokens = classifier(folder, pooling)
    assert (model.packed is not None) == (folder.name in PACKED)
    if model.packed:
        model.packed.fused = as_on_a_gpu
    logits = model(tokens)
    logits.sin().sum().backward()

    stock, tokenizer = AutoModel.from_pretrained(folder).eval(), AutoTokenizer.from_pretrained(folder)
    items = [(text, pair) if pair else text for text, pair in zip(TEXTS, PAIRS, strict=True)]
    options = {"truncation": True, "max_length": 64, "return_token_type_ids": folder.name == "bert"}
    inputs = tokenizer(items, padding=True, return_tensors="pt", **options)
    states, mask = stock(**inputs).last_hidden_state, inputs["attention_mask"][..., None]
    pooled = states[:, 0] if pooling == "first" else (states * mask).sum(1) / mask.sum(1)
    expected = (pooled @ model.shared.detach().T)[:, None].expand(-1, 2, -1)
    expected.sin().sum().backward()

    torch.testing.assert_close(logits, expected, atol=1e-4, rtol=0)
    gradients = {name: parameter.grad for name, parameter in stock.named_parameters()}
    for name, parameter in model.encoder.named_parameters():
        torch.testing.assert_close(parameter.grad, gradients[name], atol=1e-4, rtol=0, msg=name)


def test_an_items_logits_do_not_depend_on_its_batch(folder):
    model, tokens = classifier(folder, "mean")
    alone = np.concatenate([model.predict(tokens, np.array([row])) for row in range(len(TEXTS))])
    order = np.array([3, 1, 0, 2])
    np.testing.assert_allclose(model.predict(tokens, order), alone[order], atol=2e-5)
    assert np.ptp(alone, axis=0).min() > 1e-3


def test_bf16_stays_near_fp32_and_has_gradients(folder):
    exact, tokens = classifier(folder, "mean")
    rough, _ = classifier(folder, "mean", "bf16")
    logits = rough(tokens)
    assert logits.dtype == torch.float32
    assert 0 < (logits - exact(tokens)).abs().max() < 0.1 * logits.abs().max()
    rough.train()(tokens).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in rough.parameters())


@pytest.mark.parametrize("rows", [500, 12_000])
def test_pooled_dropout_drops_at_its_rate_keeps_the_mean_and_never_repeats(rows):
    torch.manual_seed(0)
    dropout, ones = PooledDropout(), torch.ones(rows, 400)
    first, second = dropout(ones, 0.1), dropout(ones, 0.1)
    assert (first == 0).float().mean() == pytest.approx(0.1, abs=0.005)
    assert first.mean() == pytest.approx(1, abs=0.005)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.01, abs=0.002)


def test_a_typed_special_token_is_text(encoder):
    tokens = tokenize(read_encoder(encoder)[1], ["pizza [SEP] soup"], [""], 64)
    assert list(tokens.ids).count(2) == 1
