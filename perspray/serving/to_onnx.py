"""The winner as one ONNX graph, with its tokenizers."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from perspray.ensembles.rules import Predictions
from perspray.serving.encoders import Inputs, pooled_states
from perspray.serving.graph import Graph, open_session
from perspray.serving.heads import write_outputs
from perspray.serving.int8 import quantise
from perspray.serving.texts import Pairs, as_inputs, batches_by_length, sampled
from perspray.serving.tokenizer import self_contained, with_special_tokens_as_text
from perspray.serving.winner import Answers, Winner

MODEL = "model.onnx"
_TEXTS_TO_FIX_SCALES = 128


@dataclass(frozen=True)
class TokenizerFile:
    """`inputs` is {an input of the graph: the attribute of this tokenizer's encodings that fills it}.

    `axis` names the tokens' axis of those inputs.
    """

    name: str
    inputs: dict[str, str]
    axis: str


def write_onnx(winner: Winner, folder: Path, int8_texts: Pairs | None = None) -> list[TokenizerFile]:
    """With `int8_texts`, the graph is quantised, and a sample of them sets its scales."""
    of_fine_tunes = _write_tokenizers(winner, folder)
    files = list({file.name: file for file in of_fine_tunes}.values())
    graph = Graph({name: file.axis for file in files for name in file.inputs})
    inputs = {file.name: Inputs(graph, *(graph.inputs[name] for name in file.inputs)) for file in files}
    pooled = pooled_states(graph, winner.fine_tunes, [inputs[file.name] for file in of_fine_tunes], winner.pooling)
    if int8_texts is not None:
        feeder = _Feeder(folder, files)
        quantise(graph, (feeder.feed([text]) for text in sampled(int8_texts, _TEXTS_TO_FIX_SCALES)), folder)
    write_outputs(graph, winner, pooled)
    model = winner.model
    facts = {"classes": model.classes, "perspectives": winner.perspectives, "threshold": model.threshold}
    graph.save(folder / MODEL, {name: json.dumps(value) for name, value in facts.items()})
    return files


def onnx_answers(folder: Path, files: list[TokenizerFile], texts: Pairs) -> Answers:
    """From the written files alone, as the model card runs them."""
    session, feeder = open_session(folder / MODEL), _Feeder(folder, files)
    batches = batches_by_length(texts)
    places = np.argsort(np.concatenate(batches))
    outputs = [session.run(None, feeder.feed([texts[row] for row in batch])) for batch in batches]
    probabilities, labels, *others = (np.concatenate(each)[places] for each in zip(*outputs, strict=True))
    return Answers(Predictions(labels, probabilities.astype(float)), *others)


def _write_tokenizers(winner: Winner, folder: Path) -> list[TokenizerFile]:
    """Each fine-tune's. Those that tokenise alike share one, and the names of a second end in `_2`."""
    files: dict[tuple[str, bool], TokenizerFile] = {}
    of_fine_tunes = []
    for fine_tune in winner.fine_tunes:
        content = with_special_tokens_as_text(self_contained(fine_tune, winner.model.max_tokens)).to_str()
        has_types = fine_tune.has_types
        if (content, has_types) not in files:
            ending = f"_{len(files) + 1}" if files else ""
            inputs = {f"input_ids{ending}": "ids", f"attention_mask{ending}": "attention_mask"}
            if has_types:
                inputs[f"token_type_ids{ending}"] = "type_ids"
            files[content, has_types] = TokenizerFile(f"tokenizer{ending}.json", inputs, f"tokens{ending}")
            (folder / f"tokenizer{ending}.json").write_text(content, encoding="utf-8")
        of_fine_tunes.append(files[content, has_types])
    return of_fine_tunes


class _Feeder:
    def __init__(self, folder: Path, files: list[TokenizerFile]) -> None:
        self._tokenizers = [(Tokenizer.from_file(str(folder / file.name)), file.inputs) for file in files]

    def feed(self, texts: Pairs) -> dict[str, np.ndarray]:
        feed = {}
        for tokenizer, inputs in self._tokenizers:
            encodings = tokenizer.encode_batch(as_inputs(texts))
            for name, attribute in inputs.items():
                feed[name] = np.array([getattr(each, attribute) for each in encodings], np.int64)
        return feed
