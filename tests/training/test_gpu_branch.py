"""The CUDA branch without a GPU: its operations on meta tensors, and its arithmetic on the CPU."""

import numpy as np
import pytest
import torch
import transformers
from torch import nn

from benchmarks.meta_gpu import StrayTensor, gpu_layers_on_cpu, graphs
from benchmarks.operations import CASES, second_step
from benchmarks.synthetic import SHAPES, random_encoder, random_tokens, spec_for
from perspray.training import fused
from perspray.training.batch import Batch
from perspray.training.classifier import Classifier
from perspray.training.encoder import build, read_encoder
from perspray.training.finetune import fine_tune
from perspray.training.spec import Device
from perspray.training.transfer import send

SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 30_000}


@pytest.fixture(params=[False, True], ids=["default", "graphs"])
def either_way(request):
    with graphs(request.param):
        yield


def tiny(kind="bert", **options):
    inner = {"hidden_dim" if kind == "distilbert" else "intermediate_size": 64}
    return random_encoder(transformers.AutoConfig.for_model(kind, **SIZES | inner | options))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("bert", {"focal_gamma": 2.0}),
        ("bert", {"precision": "fp32", "pooling": "first"}),
        ("distilbert", {"layout": "annotator", "frozen_layers": 1}),
        ("roberta", {"layout": "annotator", "frozen_layers": 1, "stored_trunk": False, "focal_gamma": 1.0}),
        ("roberta", {"layout": "annotator", "frozen_layers": 1, "head_only": True}),
    ],
    ids=str,
)
def test_a_step_never_waits_and_a_fine_tune_has_no_stray_tensor(either_way, kind, settings):
    step = second_step(tiny(kind), **settings)
    assert step.waits == [] and step.operations["_fused_adamw_"] > 0


def test_on_the_stock_path_only_transformers_itself_waits():
    """It asks the device whether the batch has any padding."""
    assert set(second_step(tiny("electra", embedding_size=32)).waits) <= {"reading a number"}


@pytest.mark.parametrize(
    "wait",
    [
        lambda logits: logits.sum().item(),
        lambda logits: bool(logits.isfinite().all()),
        lambda logits: logits.cpu(),
        lambda logits: logits[logits > 0],
        lambda logits: logits.nonzero(),
        lambda logits: torch.ones(3).to(logits.device),
        lambda logits: torch.ones(3).to(logits.device, non_blocking=True),
        lambda logits: torch.tensor([1.0], device=logits.device),
        lambda logits: torch.cuda.synchronize(),
    ],
    ids=["item", "if", "to host", "mask", "nonzero", "blocking", "not pinned", "from a list", "synchronize"],
)
def test_a_wait_that_is_put_in_is_noticed(monkeypatch, wait):
    compute = Classifier.logits
    monkeypatch.setattr(Classifier, "logits", lambda *given: (logits := compute(*given), wait(logits))[0])
    assert len(second_step(tiny(num_hidden_layers=1)).waits) == 1


@pytest.mark.parametrize("module", ["classifier", "stepper"])
def test_a_tensor_that_is_left_on_the_host_is_noticed(monkeypatch, module):
    monkeypatch.setattr(f"perspray.training.{module}.send", lambda _, arrays: send(torch.device("cpu"), arrays))
    with pytest.raises(StrayTensor):
        second_step(tiny(num_hidden_layers=1), layout="annotator")


@pytest.mark.parametrize(("case", "most"), list(zip(CASES, [277, 135], strict=True)))
def test_a_step_of_six_layers_keeps_to_its_number_of_operations(case, most):
    operations = second_step(random_encoder(SHAPES["random:tiny"]), **CASES[case]).operations
    assert operations["gelu_backward"] >= 2 and operations.total() <= most


@pytest.mark.parametrize("layout", ["joint", "annotator"])
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("bf16", 0.03)])
def test_a_fine_tune_learns_the_same_with_the_layers_for_a_gpu(either_way, monkeypatch, layout, precision, tolerance):
    monkeypatch.setattr("perspray.training.classifier._HEAD_DROPOUT", 0.0)
    encoder = tiny(num_hidden_layers=3, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)
    tokens, frozen = random_tokens(80, 10, 40), int(layout == "annotator")
    spec = spec_for(tokens, Device("cpu", precision), layout, learning_rate=1e-3, epochs=3, frozen_layers=frozen)
    expected = fine_tune(encoder, tokens, spec)[0].logits
    with gpu_layers_on_cpu():
        logits = fine_tune(encoder, tokens, spec)[0].logits
    assert 0 < np.abs(logits - expected).max() < tolerance * np.ptp(expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("rate", [0.0, 0.3])
def test_adding_and_norming_in_one_has_the_values_and_gradients_of_autograd(dtype, rate):
    torch.manual_seed(0)
    states, update = torch.randn(7, 8, requires_grad=True), torch.randn(7, 8, dtype=dtype, requires_grad=True)
    norm, mask = nn.LayerNorm(8), next(fused._dropout_masks([rate], update))
    norm.weight.data.normal_()
    plain = norm(states + update.float() * (1 if mask is None else mask))
    results = []
    for normed, copy in fused.add_and_norm(states, update, mask, norm), (plain, plain.to(dtype)):
        loss = normed.sin().sum() + copy.cos().sum()
        results.append([normed, copy, *torch.autograd.grad(loss, [states, update, *norm.parameters()])])
    torch.testing.assert_close(*results)


def test_each_place_has_its_own_dropout_mask_at_its_own_rate():
    torch.manual_seed(0)
    first, none, second, other = fused._dropout_masks([0.1, 0.0, 0.1, 0.4], torch.empty(500, 400))
    assert none is None
    assert [float((each == 0).float().mean()) for each in (first, other)] == pytest.approx([0.1, 0.4], abs=0.005)
    assert [float(each.mean()) for each in (first, other)] == pytest.approx([1, 1], abs=0.01)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.01, abs=0.002)


@pytest.mark.parametrize("pooling", ["mean", "first"])
@pytest.mark.parametrize("dropped", ["hidden_dropout_prob", "attention_probs_dropout_prob"])
def test_the_layers_for_a_gpu_drop_as_much_as_those_for_a_cpu(pooling, dropped):
    rates = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0, dropped: 0.2}
    model = Classifier(tiny(initializer_range=0.2, **rates), 1, 2, pooling, Device("cpu", "fp32"), frozen_layers=1)
    batch, noise = Batch(model._send(random_tokens(300, 8, 20))), []
    for model.packed.fused in False, True:
        noise.append((model.train()._pool(batch) - model.eval()._pool(batch)).std().item())
    assert noise[0] > 0.01 and noise[1] == pytest.approx(noise[0], rel=0.1)


def test_arrays_of_any_type_and_layout_arrive_whole():
    arrays = np.arange(3, dtype=np.int16), np.zeros((0, 2)), np.arange(6, dtype="f4").reshape(2, 3).T, np.arange(9)[::2]
    sent = send(torch.device("cpu"), dict(enumerate(arrays)))
    for array, tensor in zip(arrays, sent.values(), strict=True):
        np.testing.assert_array_equal(tensor.numpy(), array, strict=True)


def test_no_kernel_is_fetched_from_the_hub(encoder):
    assert not build(read_encoder(encoder)[0]).use_kernels
