"""An ONNX export beside one `pipeline("text-classification")` of the same shape, on one thread.

    python -m benchmarks.serving RUN EXPORT [--texts 320] [--rounds 5]

RUN is a run folder whose winner is one fine-tune, and EXPORT is what `perspray export RUN --format onnx` wrote.
Both sides go from texts to probabilities, and the export gives every perspective too. The pipeline has one head, with
random weights. Each side runs at its fastest batch size, and the pipeline in its fastest precision.
"""

import os
import re
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer

import perspray
from benchmarks.options import count, parser_for, plain_errors
from perspray.errors import InputError
from perspray.model.fine_tune import CONFIG
from perspray.runs.corpus import corpus_of_run
from perspray.serving.graph import open_session
from perspray.serving.texts import as_inputs, texts_in
from perspray.training.device import describe, find_device

BATCHES = (4, 8, 16, 32)
SINGLE_TEXTS = 60


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("export", type=Path)
    parser.add_argument("--texts", type=count, default=320, help="in a round")
    parser.add_argument("--rounds", type=count, default=5, help="turns of each side")
    given = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    torch.set_num_threads(1)

    model, device = perspray.load(given.run), find_device(use_gpu=False)
    if len(model.fine_tunes) > 1:
        raise InputError(f"{given.run} has several fine-tunes, and the pipeline would run only one")
    texts = as_inputs(texts_in(corpus_of_run(given.run), "train"))
    tokenizer = Tokenizer.from_file(str(given.export / "tokenizer.json"))
    lengths = np.array([len(tokenizer.encode(*([each] if isinstance(each, str) else each))) for each in texts])
    exports = {"export": partial(run_export, open_session(given.export / "model.onnx", threads=1), tokenizer)}
    precisions = dict.fromkeys([device.precision, "fp32"])
    pipelines = {f"pipeline in {name}": stock_pipeline(model, name) for name in precisions}

    def drawn(seed, size):
        """Sorted by length, which neither side is charged for."""
        rows = np.random.default_rng(seed).choice(len(texts), size)
        return [texts[row] for row in rows[np.argsort(lengths[rows])]]

    print(f"{describe(device)}, one thread; {len(model.perspectives)} perspectives, {lengths.mean():.0f} tokens a text")
    for title, size, batches in ("many texts", given.texts, BATCHES), ("one text", SINGLE_TEXTS, (1,)):
        trial = drawn(given.rounds, max(size // 2, 1))
        names, sides = zip(*(fastest(each, batches, trial) for each in (pipelines, exports)), strict=True)
        rounds = np.array([[seconds(side, drawn(turn, size)) for side in sides] for turn in range(given.rounds)])
        for name, each in zip(names, np.median(rounds, 0) / size, strict=True):
            print(f"{title}: {name}: {1 / each:.1f} texts/s, {1000 * each:.2f} ms each")
        ratios = rounds[:, 0] / rounds[:, 1]
        print(f"{title}: {np.median(ratios):.2f}x ({ratios.min():.2f} to {ratios.max():.2f})")
    starts = [first_answer(given.export) for _ in range(given.rounds)]
    print(f"from a new process to the first answer, and its exit: {statistics.median(starts):.2f} s")


def fastest(ways, batches, texts):
    """The name and the function of the quickest of these ways and batch sizes."""
    options = {f"{name}, {n} at once": partial(way, batch=n) for name, way in ways.items() for n in batches}
    return min(options.items(), key=lambda option: seconds(option[1], texts))


def stock_pipeline(model, precision):
    folder = model.fine_tunes[0]
    config = transformers.AutoConfig.from_pretrained(folder / CONFIG, num_labels=len(model.classes))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    tokenizer.pad_token = tokenizer.convert_ids_to_tokens(config.pad_token_id)
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    stock = transformers.AutoModelForSequenceClassification.from_config(config, dtype=dtype).eval()
    pipeline = transformers.pipeline("text-classification", stock, tokenizer=tokenizer, device="cpu")

    def run(texts, batch):
        inputs = [each if isinstance(each, str) else {"text": each[0], "text_pair": each[1]} for each in texts]
        options = {"truncation": True, "max_length": model.max_tokens, "top_k": None}
        if batch == 1:
            return [pipeline(each, **options) for each in inputs]
        return pipeline(inputs, batch_size=batch, **options)

    return run


def run_export(session, tokenizer, texts, batch):
    parts = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    names = [each.name for each in session.get_inputs()]
    for start in range(0, len(texts), batch):
        encodings = tokenizer.encode_batch(texts[start : start + batch])
        session.run(None, {name: np.array([getattr(each, parts[name]) for each in encodings]) for name in names})


def seconds(side, texts):
    """Of the processor, which leaves out any waiting for other programs."""
    side(texts[:4])
    started = time.process_time()
    side(texts)
    return time.process_time() - started


def first_answer(export):
    """Seconds that the model card's own lines take, on one core, with the files in the page cache."""
    code = re.search(r"```python\n(.*?)```", (export / "README.md").read_text(), re.S)[1]
    one_thread = "options = onnxruntime.SessionOptions(); options.intra_op_num_threads = 1\nsession = "
    code = code.replace("session = ", one_thread).replace('"model.onnx"', '"model.onnx", options')
    started = time.perf_counter()
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", code], cwd=export, env=environment, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


if __name__ == "__main__":
    with plain_errors():
        main()
