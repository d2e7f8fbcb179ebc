"""An export's model card, README.md, with the lines that run it."""

import re
from pathlib import Path

import jinja2

from perspray.console import safe, score_figure
from perspray.corpus.corpus import Corpus
from perspray.ensembles.rules import RULES
from perspray.runs.record import read_json
from perspray.serving.result import ExportResult
from perspray.serving.winner import Winner

FILE = "README.md"
_SCORES = ("macro_f1", "accuracy", "precision", "recall", "average_precision", "cross_entropy", "wasserstein")
_SINGLE = 'texts = ["A first text.", "Another one."]'
_PAIRS = 'pairs = [("A first text.", "Its second text."), ("One with no second.", "")]\n'


def onnx_example(winner: Winner, tokenizers: dict[str, dict[str, str]]) -> str:
    """`tokenizers` is {its file: {an input of the graph: the attribute of an encoding that fills it}}."""
    pairs = _PAIRS + "texts = [(first, second) if second.strip() else first for first, second in pairs]"
    lines = [
        "import json",
        "import numpy as np, onnxruntime, tokenizers",
        "",
        'session = onnxruntime.InferenceSession("model.onnx")',
        *(f'{Path(file).stem} = tokenizers.Tokenizer.from_file("{file}")' for file in tokenizers),
        'if hasattr(tokenizer, "compile"):  # tokenizers 1.0 and later',
        *(f"    {Path(file).stem} = {Path(file).stem}.compile()" for file in tokenizers),
        'classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])',
        "",
        pairs if winner.reads_pairs else _SINGLE,
        "inputs = {}",
    ]
    for file, inputs in tokenizers.items():
        lines.append(f"encodings = {Path(file).stem}.encode_batch(texts)")
        lines += [f'inputs["{name}"] = np.array([each.{part} for each in encodings])' for name, part in inputs.items()]
    lines += [
        'probabilities, label = session.run(["probabilities", "label"], inputs)',
        "print([classes[index] for index in label], probabilities)",
    ]
    return "\n".join(lines)


def transformers_example(winner: Winner) -> str:
    pairs = _PAIRS + 'texts = [{"text": a, "text_pair": b} if b.strip() else {"text": a} for a, b in pairs]'
    lines = [
        "from transformers import pipeline",
        "",
        'classify = pipeline("text-classification", ".", truncation=True, top_k=None)',
        "classes = list(classify.model.config.id2label.values())",
        "",
        pairs if winner.reads_pairs else _SINGLE,
        'probabilities = [{each["label"]: each["score"] for each in answer} for answer in classify(texts)]',
    ]
    positive = winner.classes.positive
    if winner.model.threshold is not None:
        lines.append(
            f"positive, negative, threshold = classes[{positive}], classes[{1 - positive}], {winner.model.threshold!r}"
        )
        label = "positive if each[positive] >= threshold else negative"
    elif winner.classes.ordinal and winner.ensemble.rule not in RULES:
        label = "next(name for n, name in enumerate(classes) if sum(map(each.get, classes[: n + 1])) >= 0.5)"
    else:
        label = "max(each, key=each.get)"
    return "\n".join([*lines, f"labels = [{label} for each in probabilities]", "print(labels, probabilities)"])


def write_card(
    folder: Path,
    winner: Winner,
    corpus: Corpus | None,
    format: str,
    int8: bool,
    example: str,
    own_scores: dict[str, dict[str, float | None]],
    result: ExportResult,
) -> None:
    """`own_scores` are the export's, by split. Without a `corpus` there are none."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("perspray.serving", ""),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"text": _as_code, "score": score_figure, "count": "{:,}".format}
    compared = [] if result.scores is None else list(result.scores.index)
    metrics = [name for name in dict.fromkeys([*compared, *_SCORES]) if name in own_scores.get("validation", {})]
    card = environment.get_template("card.md.jinja").render(
        onnx=format == "onnx",
        int8=int8,
        winner=winner,
        model=winner.model,
        by_vote=winner.ensemble.rule in RULES,
        encoders=_encoders(winner.model.run) if winner.model.run else [],
        synthetic=read_json(winner.model.fine_tunes[0].parent / "model.json").get("synthetic"),
        example=example,
        scores={name: [each[name] for each in own_scores.values()] for name in metrics},
        splits=list(own_scores),
        sizes=_sizes(corpus) if corpus else {},
        annotators=len(corpus.annotators) if corpus else 0,
        result=result,
    )
    (folder / FILE).write_text(card, encoding="utf-8")


def _sizes(corpus: Corpus) -> dict[str, tuple[int, int]]:
    """{split: its items and its labels}."""
    votes = corpus.votes().sum(1)
    rows = {split: corpus.rows(split) for split in ("train", "validation", "test", "unlabelled")}
    return {split: (len(own), int(votes[own].sum())) for split, own in rows.items() if len(own)}


def _encoders(run: Path) -> list[str]:
    """The winner's, by their names on the Hub. A folder's path is left out, since it tells of the user's machine."""
    named = read_json(run / "summary.json")["winner"]["encoder"]
    names = named if isinstance(named, list) else named.split(" + ")
    return [name for name in dict.fromkeys(names) if re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name)]


def _as_code(text: str) -> str:
    """A Markdown code span, within which nothing is markup, a link or HTML."""
    text = " ".join(safe(text).plain.split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
