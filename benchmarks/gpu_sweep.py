"""The part of the GPU check that needs Ray: a whole default sweep, on synthetic texts and a random encoder.

    python -m benchmarks.gpu_sweep FOLDER [--items N]

As a command it only writes that study, as FOLDER/experiment.yaml, for `benchmarks.default` to time.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import transformers

import perspray
from benchmarks.gpu_faults import Finding
from benchmarks.synthetic import SHAPES
from perspray.demo import synthetic_corpus

_FILLER_WORDS = 2000
_MEAN_FILLERS = 45


def write_study(folder: Path, config: transformers.PreTrainedConfig, items: int) -> Path:
    """The demo's corpus, with its texts made as long as EPIC's, and a BERT of this size. Returns the experiment."""
    table, random = synthetic_corpus(items), np.random.default_rng(0)
    fillers = {
        item: " ".join(f"w{number}" for number in random.zipf(1.3, random.geometric(1 / _MEAN_FILLERS)) % _FILLER_WORDS)
        for item in table.item.unique()
    }
    table["text"] += " " + table.item.map(fillers)
    table.to_csv(folder / "labels.csv", index=False)

    words = sorted(set(table.text.str.lower().str.findall(r"\w+|[.,]").explode()))
    vocabulary = {word: number for number, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder / "encoder")
    sizes = "vocab_size", "hidden_size", "intermediate_size", "num_attention_heads", "num_hidden_layers"
    transformers.set_seed(0)
    bert = transformers.BertConfig(**{name: getattr(config, name) for name in sizes})
    transformers.AutoModel.from_config(bert).save_pretrained(folder / "encoder")

    experiment = {"synthetic": True, "data": {"path": "labels.csv", "positive": "rude"}, "encoders": "./encoder"}
    (folder / "experiment.yaml").write_text(json.dumps(experiment))
    return folder / "experiment.yaml"


def check_sweep(folder: Path, config: transformers.PreTrainedConfig, items: int, kind: str, *settings: str):
    """Yields a `Finding` for the sweep, and one for the model that it stored."""
    experiment, run = write_study(folder, config, items), folder / "run"
    options = [part for setting in settings for part in ("--set", setting)]
    started = time.perf_counter()
    command = [sys.executable, "-m", "perspray.sweep", experiment, "--out", run, *options]
    ended = subprocess.run(command, capture_output=True, text=True)
    if ended.returncode:
        print(ended.stderr, file=sys.stderr)
        yield Finding("A whole sweep through Ray", f"exit status {ended.returncode}", False)
        return
    seconds, summary = time.perf_counter() - started, json.loads((run / "summary.json").read_text())
    trained, device = summary["fine_tunes"]["trained"], summary["hardware"]["kind"]
    seen = f"{items:,} items, {trained} fine-tunes on {device}, {seconds:.0f} s"
    yield Finding("A whole sweep through Ray", seen, trained > 0 and device == kind)

    stored = pd.read_csv(run / "predictions.csv")
    texts = pd.read_csv(folder / "labels.csv").groupby("item").text.first()[stored.item]
    distance = np.abs(perspray.load(run).predict_proba(texts.tolist())[:, 1] - stored.p_rude).max()
    yield Finding("The stored model predicts as the sweep did", f"probabilities within {distance:.1e}", distance < 0.02)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--items", type=int, default=3000)
    given = parser.parse_args()
    given.folder.mkdir(parents=True)
    print(write_study(given.folder, SHAPES["random:distilroberta"], given.items))


if __name__ == "__main__":
    main()
