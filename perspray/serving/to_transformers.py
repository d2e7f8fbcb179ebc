"""The winner as a stock sequence classifier of transformers."""

import json
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import transformers

from perspray.ensembles.rules import Predictions
from perspray.serving.check import ExportRefused
from perspray.serving.distil import distil
from perspray.serving.student import make_student
from perspray.serving.texts import Pairs, as_inputs, batches_by_length, sampled
from perspray.serving.tokenizer import self_contained
from perspray.serving.winner import Answers, Winner
from perspray.training.device import find_device
from perspray.training.tokens import tokenize

_TEXTS_TO_FIT_A_HEAD = 1000


def write_transformers(winner: Winner, folder: Path, texts: Pairs, on_step: Callable[[str], None]) -> None:
    """Distil the winner on `texts`, starting from the fine-tune that has the most weight in it."""
    weights: defaultdict[int, float] = defaultdict(float)
    for place, member in enumerate(winner.members):
        weights[member.fine_tune] += winner.ensemble.weights[place] if winner.ensemble.weights else 1
    start, max_tokens = winner.fine_tunes[max(weights, key=weights.__getitem__)], winner.model.max_tokens
    student = make_student(winner, start)
    # The logits of a lone fine-tune decide the winner's probabilities, and this student's head can read them.
    head_only = len(winner.fine_tunes) == 1 and student.directions is not None
    if head_only:
        texts = sampled(texts, _TEXTS_TO_FIT_A_HEAD)
    on_step(f"Distilling the winner on {len(texts):,} texts.")
    tokens = tokenize(start.tokenizer, [each[0] for each in texts], [each[1] for each in texts], max_tokens)
    device = find_device("fp32" if winner.trained_in == "fp32" else "auto")
    distil(student, tokens, winner.model.predict_proba(texts), device, head_only)
    student.model.save_pretrained(folder)

    tokenizer = self_contained(start, max_tokens)
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {
        # This class takes tokenizer.json as it is, in transformers 4 and 5. A model's own would rebuild it.
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_max_length": max_tokens,
        "model_input_names": ["input_ids", "attention_mask", *(["token_type_ids"] if start.has_types else [])],
        "pad_token": tokenizer.id_to_token(student.model.config.pad_token_id),
        "split_special_tokens": True,
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings, indent=2))


def transformers_answers(winner: Winner, folder: Path, texts: Pairs) -> Answers:
    """From the written files alone, as the model card runs them."""
    model, loading = transformers.AutoModelForSequenceClassification.from_pretrained(folder, output_loading_info=True)
    if faulty := sorted([*loading["missing_keys"], *loading["unexpected_keys"]]):
        raise ExportRefused(f"The export does not load whole: see {faulty[0]}. Nothing was written. Try --format onnx")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    classify = transformers.pipeline("text-classification", model, tokenizer=tokenizer, device=find_device().kind)
    inputs = [
        {"text": each} if isinstance(each, str) else {"text": each[0], "text_pair": each[1]}
        for each in as_inputs(texts)
    ]
    probabilities = np.empty((len(texts), len(winner.classes)))
    for rows in batches_by_length(texts):
        answers = classify([inputs[row] for row in rows], batch_size=len(rows), truncation=True, top_k=None)
        for row, answer in zip(rows, answers, strict=True):
            for each in answer:
                probabilities[row, model.config.label2id[each["label"]]] = each["score"]
    return Answers(Predictions(winner.labels_from(probabilities), probabilities))
