"""Items a second of training steps: perspray beside `transformers.Trainer`, in turn, in one run.

    python -m benchmarks.finetune SOURCE [--encoder NAME] [--set KEY=VALUE ...]
    python -m benchmarks.finetune synthetic:48 --encoder random:roberta [--members 11]

Every side trains two epochs on the same sample of items, in a fresh process. The second is timed.

`synthetic:N` is random tokens, N to an item on average. `random:distilbert` and `random:roberta` are those encoders'
shapes with random weights. With both, this needs only torch and transformers[torch], and no network.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from unittest.mock import patch

import numpy as np
import torch
import transformers
from transformers.trainer_pt_utils import get_length_grouped_indices

from benchmarks.meta_gpu import graphs
from benchmarks.options import count, parser_for, plain_errors
from benchmarks.peer import as_rows, trainer_for
from benchmarks.synthetic import SHAPES, random_tokens
from benchmarks.turns import Side, take_turns
from perspray.errors import InputError
from perspray.training import finetune
from perspray.training.classifier import Classifier
from perspray.training.device import dedicate_process, describe, find_device
from perspray.training.encoder import as_arrays, read_encoder
from perspray.training.spec import FineTuneSpec, Hyperparameters, Targets
from perspray.training.tokens import Tokens, tokenize
from perspray.training.trunk import is_frozen, with_states
from perspray.training.vocabulary import only_rows_in_use

BATCH = 16
RATE = 5e-6


@dataclass(frozen=True)
class Work:
    """`vocabulary` holds the ids of the whole corpus, of which `tokens` are a sample. Labels alternate."""

    folder: str
    tokens: Tokens
    vocabulary: np.ndarray
    max_tokens: int
    threads: int = 1
    epochs: int = 2

    @property
    def labels(self) -> np.ndarray:
        return np.arange(len(self.tokens.lengths)) % 2

    def side(self, train: partial, members: int = 1) -> Side:
        return Side(partial(train, self), len(self.labels) // BATCH, len(self.labels), members)


def with_perspray(work: Work, on_step, pooling: str = "mean", frozen_layers: int = 0, replayed: bool = False) -> None:
    """A frozen trunk runs before the clock starts, as it runs once for all the trials of a sweep."""
    dedicate_process(work.threads)
    encoder = as_arrays(transformers.AutoModel.from_pretrained(work.folder, dtype=torch.float32))
    tokens, device = work.tokens, find_device()
    if frozen_layers:
        tokens = with_states(tokens, [Classifier(encoder, 1, 2, pooling, device, frozen_layers).trunk_states(tokens)])
    rows, shares = np.arange(len(work.labels)), np.eye(2, dtype=np.float32)[work.labels, None]
    weights = np.ones((len(rows), 1), np.float32)
    train, validation = Targets(rows, shares, weights), Targets(rows[:1], shares[:1], weights[:1])
    hyperparameters = Hyperparameters(
        RATE, 0.0, False, work.epochs, work.epochs, BATCH, 0.0, pooling, 0, frozen_layers=frozen_layers
    )
    spec = FineTuneSpec(train, validation, rows[:1], hyperparameters, device)
    # A sample uses fewer of the embedding's rows than its corpus, which would flatter this side.
    whole_corpus = patch.object(finetune, "only_rows_in_use", lambda model, _: only_rows_in_use(model, work.vocabulary))
    with whole_corpus, graphs(replayed):
        finetune.fine_tune(encoder, tokens, spec, on_step)


def with_trainer(work: Work, on_step, tuned: bool = True, frozen_layers: int = 0, compiled: str | None = None) -> None:
    """Not tuned, it is the paper's recipe: fp32, padded to the full length. `compiled` is a mode of `torch.compile`."""
    if tuned:
        dedicate_process(work.threads)
    else:
        torch.set_num_threads(work.threads)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(work.folder, num_labels=2)
    for name, parameter in model.base_model.named_parameters():
        parameter.requires_grad_(not is_frozen(name, frozen_layers))
    rows = as_rows(work.tokens, work.labels.tolist())
    for row in () if tuned else rows:
        missing = work.max_tokens - len(row["input_ids"])
        row["input_ids"] += [model.config.pad_token_id] * missing
        row["token_type_ids"] += [0] * missing

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *args, **kwargs):
            on_step()

    settings = {"per_device_train_batch_size": BATCH, "learning_rate": RATE, "num_train_epochs": work.epochs}
    settings |= {"torch_compile_mode": compiled, "train_sampling_strategy": "sequential"}
    # That mode records a CUDA graph for each shape, so it is given few.
    multiple = 32 if compiled == "reduce-overhead" else 1
    with tempfile.TemporaryDirectory() as folder:
        trainer_for(model, rows, folder, tuned, [Clock()], multiple=multiple, **settings).train()


def sides(given: argparse.Namespace, work: Work) -> dict[str, Side]:
    trains = {"Trainer, tuned": with_trainer}
    if given.compile:
        trains["Trainer, compiled"] = partial(with_trainer, compiled="default")
    if frozen := given.frozen_layers:
        trains["Trainer, frozen"] = partial(with_trainer, frozen_layers=frozen)
        trains["perspray, frozen"] = partial(with_perspray, frozen_layers=frozen)
    else:
        trains |= {f"perspray, pooling: {each}": partial(with_perspray, pooling=each) for each in ("first", "mean")}
    chosen = {name: work.side(train, given.members) for name, train in trains.items()}
    if given.paper:
        # Padded to the full length, every batch costs the same, and one is enough.
        one_batch = replace(work, tokens=work.tokens.take(np.arange(BATCH)))
        chosen["Trainer, as the paper ran it"] = one_batch.side(partial(with_trainer, tuned=False), given.members)
    return chosen


def sample(lengths: np.ndarray, steps: int, seed: int) -> np.ndarray:
    """Batches as Trainer's own length grouping makes them on the whole corpus, evenly spread from short to long.

    Trainer takes them in this order, so a short run pads no more than a whole epoch would. perspray shuffles them.
    """
    order = get_length_grouped_indices(lengths.tolist(), BATCH, generator=torch.Generator().manual_seed(seed))
    batches = np.array(order[: len(order) // BATCH * BATCH]).reshape(-1, BATCH)
    batches = batches[np.argsort(lengths[batches].sum(1))]
    places = (np.arange(steps) + np.random.default_rng(seed).random()) / steps
    return batches[(places * len(batches)).astype(int)].ravel()


def corpus_tokens(given: argparse.Namespace, folder) -> Tokens:
    if given.source.startswith("synthetic:"):
        return random_tokens(2000, int(given.source.partition(":")[2]), given.max_tokens)
    from perspray.corpus.load import load_corpus
    from perspray.experiment import load_experiment, parse_overrides

    corpus = load_corpus(load_experiment(given.source, parse_overrides(given.set)).data)
    return tokenize(read_encoder(folder)[1], corpus.texts, corpus.pairs, given.max_tokens).take(corpus.rows("train"))


def encoder_folder(name: str, scratch: str):
    if name.startswith("random:"):
        if name not in SHAPES:
            raise InputError(f"The shapes are {' and '.join(SHAPES)}")
        transformers.AutoModel.from_config(SHAPES[name]).save_pretrained(scratch)
        return scratch
    from perspray.study.encoders import locate

    return locate(name)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("source", help="a corpus, or synthetic:N")
    parser.add_argument("--encoder", default="distilbert/distilbert-base-uncased", help=f"or {' or '.join(SHAPES)}")
    parser.add_argument("--max-tokens", type=count, default=200, help="where texts are cut")
    parser.add_argument("--steps", type=count, default=100 if torch.cuda.is_available() else 4, help="batches timed")
    parser.add_argument("--rounds", type=count, default=3, help="turns of each side")
    parser.add_argument("--threads", type=count, default=1, help="for each fine-tune")
    parser.add_argument("--members", type=count, default=1, help="fine-tunes that share the device, a process each")
    parser.add_argument("--compile", action="store_true", help="also time the tuned Trainer with torch.compile")
    parser.add_argument("--frozen-layers", type=int, default=0, help="time a trial on a trunk of so many layers")
    parser.add_argument("--paper", action="store_true", help="also time the recipe of Casola et al.")
    given = parser.parse_args()

    device, results = find_device(), {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = encoder_folder(given.encoder, scratch)
        tokens = corpus_tokens(given, folder)
        print(f"{describe(device)}, {given.threads} thread(s), {device.precision}; {given.encoder}; ", end="")
        print(f"{tokens.lengths.mean():.0f} tokens an item", flush=True)
        for number in range(given.rounds):
            some, ids = tokens.take(sample(tokens.lengths, given.steps, number)), np.unique(tokens.ids)
            chosen = sides(given, Work(str(folder), some, ids, given.max_tokens, given.threads))
            for side, timing in take_turns(chosen, rounds=1).items():
                if isinstance(timing, str):
                    sys.exit(f"{side}: {timing}")
                results.setdefault(side, []).append((timing.rate, timing.peak_gb))
                print(f"round {number + 1}, {side}: {timing.rate:.2f} items/s", file=sys.stderr)

    peers = [side for side in results if side.startswith("Trainer")]
    print(f"{'':30}{'items/s':>9}{'peak GB':>9}" + "".join(f"{'x ' + peer:>32}" for peer in peers))
    for side, rounds in results.items():
        speed, memory = np.median(rounds, 0)
        ratios = [np.median([a[0] / b[0] for a, b in zip(rounds, results[peer], strict=True)]) for peer in peers]
        print(f"{side:30}{speed:9.2f}{memory:9.2f}" + "".join(f"{ratio:32.2f}" for ratio in ratios))


if __name__ == "__main__":
    with plain_errors():
        main()
