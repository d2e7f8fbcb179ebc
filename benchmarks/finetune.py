"""Items a second of one fine-tune's training steps: perspray beside `transformers.Trainer`, in turn, in one run.

    python benchmarks/finetune.py SOURCE [--encoder NAME] [--steps 8] [--rounds 3] [--set KEY=VALUE ...]

Every side trains two epochs on the same random sample of training items, in a fresh process. The second is timed.
"""

import argparse
import math
import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import torch
import transformers
from transformers.trainer_pt_utils import get_length_grouped_indices

from perspray.corpus.load import load_corpus
from perspray.experiment import load_experiment, parse_overrides
from perspray.perspectives.majority import majority
from perspray.study.encoders import locate
from perspray.training.device import describe, find_device
from perspray.training.encoder import read_encoder
from perspray.training.finetune import fine_tune
from perspray.training.job import Job, Recipe, Targets
from perspray.training.tokens import tokenize

BATCH = 16
RATE = 5e-6


@dataclass(frozen=True)
class Work:
    folder: str
    texts: list[str]
    pairs: list[str]
    labels: list[int]
    classes: int
    max_tokens: int
    threads: int
    compile: bool


def with_perspray(work: Work, pooling: str) -> list[float]:
    """When each step of two epochs ended."""
    encoder, tokenizer, _ = read_encoder(locate(work.folder))
    tokens = tokenize(tokenizer, work.texts, work.pairs, work.max_tokens)
    rows, shares = np.arange(len(work.labels)), np.eye(work.classes, dtype=np.float32)[work.labels, None]
    weights = np.ones((len(rows), 1), np.float32)
    recipe = Recipe(RATE, 0.0, False, 2, 2, BATCH, 0.0, pooling, 0)
    job = Job(
        Targets(rows, shares, weights), Targets(rows[:1], shares[:1], weights[:1]), rows[:1], recipe, find_device()
    )
    ends = []
    fine_tune(encoder, tokens, job, lambda _: ends.append(now()))
    return ends


def with_trainer(work: Work, tuned: bool) -> list[float]:
    """As the paper ran it: fp32, padded to the full length. Or tuned: bf16, batches by length, fused AdamW."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(work.folder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(work.folder, num_labels=work.classes)
    options = {"truncation": True, "max_length": work.max_tokens, "padding": False if tuned else "max_length"}
    rows = [
        {**tokenizer(text, pair or None, **options), "labels": label}
        for text, pair, label in zip(work.texts, work.pairs, work.labels, strict=True)
    ]
    ends = []

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *args, **kwargs):
            ends.append(now())

    device = find_device()
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=BATCH,
            learning_rate=RATE,
            num_train_epochs=2,
            use_cpu=device.kind == "cpu",
            bf16=tuned and device.precision == "bf16",
            optim="adamw_torch_fused" if tuned else "adamw_torch",
            torch_compile=tuned and work.compile,
            train_sampling_strategy="sequential",
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        collate = transformers.DataCollatorWithPadding(tokenizer)
        trainer = transformers.Trainer(model, arguments, collate, rows, callbacks=[Clock()])
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    return ends


SIDES = {
    "Trainer, as the paper ran it": (with_trainer, False),
    "Trainer, tuned": (with_trainer, True),
    "perspray, pooling: first": (with_perspray, "first"),
    "perspray, pooling: mean": (with_perspray, "mean"),
}


def sample(lengths: np.ndarray, steps: int, seed: int) -> np.ndarray:
    """Batches as Trainer's own length grouping makes them on the whole corpus, evenly spread from short to long.

    Trainer takes them in this order, so a short run pads no more than a whole epoch would. perspray shuffles them.
    """
    order = get_length_grouped_indices(lengths.tolist(), BATCH, generator=torch.Generator().manual_seed(seed))
    batches = np.array(order[: len(order) // BATCH * BATCH]).reshape(-1, BATCH)
    batches = batches[np.argsort(lengths[batches].sum(1))]
    places = (np.arange(steps) + np.random.default_rng(seed).random()) / steps
    return batches[(places * len(batches)).astype(int)].ravel()


def now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def measure(side: str, work: Work) -> tuple[float, float]:
    """Items a second in the second epoch, and peak memory in GB."""
    torch.set_num_threads(work.threads)
    train, option = SIDES[side]
    if option is False:
        # Padded to the full length, every batch costs the same, and one is enough.
        work = replace(work, texts=work.texts[:BATCH], pairs=work.pairs[:BATCH], labels=work.labels[:BATCH])
    ends = train(work, option)
    steps = math.ceil(len(work.labels) / BATCH)
    host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    peak = torch.cuda.max_memory_allocated() if torch.cuda.is_available() else host
    return len(work.labels) / (ends[-1] - ends[-1 - steps]), peak / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source")
    parser.add_argument("--encoder", default="distilbert/distilbert-base-uncased")
    parser.add_argument("--max-tokens", type=int, default=200)
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--compile", action="store_true", help="give the tuned Trainer torch.compile")
    parser.add_argument("--without-paper", action="store_true", help="skip the slowest side")
    parser.add_argument("--set", action="append", default=[])
    given = parser.parse_args()

    corpus = load_corpus(load_experiment(given.source, parse_overrides(given.set)).data)
    gold = majority(corpus.votes(), corpus.classes)
    usable = np.flatnonzero((corpus.splits == "train") & (gold >= 0))
    device, sides = find_device(), list(SIDES)[given.without_paper :]
    print(f"{describe(device)}, {given.threads} thread(s), {device.precision}; {given.encoder}")
    folder = str(locate(given.encoder))
    lengths = tokenize(read_encoder(locate(folder))[1], corpus.texts, corpus.pairs, given.max_tokens).lengths
    results = {side: [] for side in sides}
    for number in range(given.rounds):
        rows = usable[sample(lengths[usable], given.steps, number)]
        texts, pairs = [corpus.texts[row] for row in rows], [corpus.pairs[row] for row in rows]
        work = Work(
            folder,
            texts,
            pairs,
            gold[rows].tolist(),
            len(corpus.classes),
            given.max_tokens,
            given.threads,
            given.compile,
        )
        for side in sides:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                results[side].append(process.submit(measure, side, work).result())
            print(f"round {number + 1}, {side}: {results[side][-1][0]:.2f} items/s", file=sys.stderr)

    peers = [side for side in sides if side.startswith("Trainer")]
    print(f"{'':30}{'items/s':>9}{'peak GB':>9}" + "".join(f"{'x ' + peer:>32}" for peer in peers))
    for side, rounds in results.items():
        speed, memory = (statistics.median(column) for column in zip(*rounds, strict=True))
        ratios = [statistics.median(a[0] / b[0] for a, b in zip(rounds, results[peer], strict=True)) for peer in peers]
        print(f"{side:30}{speed:9.2f}{memory:9.2f}" + "".join(f"{ratio:32.2f}" for ratio in ratios))


if __name__ == "__main__":
    main()
