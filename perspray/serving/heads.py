"""From the fine-tunes' pooled states to an ONNX export's outputs: `Model.predict_table` as operators."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnxscript import ir

from perspray.ensembles.rules import RULES
from perspray.serving.graph import Graph, Value
from perspray.serving.winner import Winner


def write_outputs(graph: Graph, winner: Winner, pooled: Sequence[Value]) -> None:
    """Add the graph's outputs. `pooled` has [texts, width] for each fine-tune."""
    op, classes = graph.op, winner.classes
    logits = []
    for fine_tune, states in zip(winner.fine_tunes, pooled, strict=True):
        shared, own, bias = (fine_tune.weights[name] for name in ("shared", "own", "bias"))
        weights = (shared + own).transpose(2, 1, 0).reshape(shared.shape[1], -1)
        logits.append(op("Reshape", op("Gemm", states, weights, bias.T.ravel()), [-1, *bias.T.shape]))

    members, _ = _probabilities(graph, winner, winner.members, logits)
    label, probabilities = _combined(graph, winner, members)
    if winner.model.threshold is not None:
        called = op("GreaterOrEqual", op("Gather", probabilities, classes.positive, axis=1), winner.model.threshold)
        label = op("Where", called, classes.positive, 1 - classes.positive)
    graph.output("probabilities", probabilities, ["texts", len(classes)])
    graph.output("label", label, ["texts"], integers=True)
    if winner.perspectives:
        _write_perspectives(graph, winner, logits)


def _write_perspectives(graph: Graph, winner: Winner, logits: Sequence[Value]) -> None:
    """Add `perspectives`, and `disagreement` unless a perspective that it needs is withheld."""
    op, names = graph.op, winner.perspectives
    views, of_stand_ins = _probabilities(graph, winner, winner.views, logits)
    shares = np.array([[view.weight * (view.perspective == name) for name in names] for view in winner.views])
    shares = shares / shares.sum(0)
    perspectives = op("MatMul", views, shares)
    shape = "texts", len(names), len(winner.classes)
    graph.output("perspectives", op("Transpose", perspectives, perm=[0, 2, 1]), shape)
    if winner.withheld:
        return
    if of_stand_ins is None:
        gaps = op("Sub", op("ReduceMax", perspectives, [2]), op("ReduceMin", perspectives, [2]))
        disagreement = op("ReduceMax", gaps, [1, 2], keepdims=0)
    else:
        everyone = np.flatnonzero(shares[:, 0])
        own = op("Gather", of_stand_ins, everyone, axis=2)
        deviations = op("Sub", own, op("ReduceMean", own, [3]))
        spreads = op("Sqrt", op("ReduceMean", op("Mul", deviations, deviations), [3], keepdims=0))
        weighted = op("Mul", op("ReduceMax", spreads, [1], keepdims=0), 2 * shares[everyone, 0])
        disagreement = op("ReduceSum", weighted, [1], keepdims=0)
    graph.output("disagreement", disagreement, ["texts"])


def _probabilities(
    graph: Graph, winner: Winner, members: Sequence[Any], logits: Sequence[Value]
) -> tuple[Value, Value | None]:
    """[texts, classes, members], and their stand-ins' [texts, classes, members, stand-ins] if they have any.

    `logits` are [texts, classes, heads] for each fine-tune. Each member's are a linear map of those.
    """
    op, classes = graph.op, len(winner.classes)
    parts, order = [], []
    for index in dict.fromkeys(member.fine_tune for member in members):
        own = [place for place, member in enumerate(members) if member.fine_tune == index]
        order += own
        if len(winner.stand_ins):
            terms = winner.stand_ins[[members[place].stand_ins for place in own]]
            factors, bias = np.split(terms.reshape(-1, terms.shape[2]).T, [terms.shape[2] - classes])
            mixed = op("Add", op("MatMul", logits[index], np.vstack([np.ones(bias.shape[1]), factors])), bias)
            parts.append(op("Reshape", mixed, [-1, classes, *terms.shape[:2]]))
        else:
            parts.append(op("Gather", logits[index], [members[place].head for place in own], axis=2))
    together = op("Gather", op("Concat", *parts, axis=2), np.argsort(order), axis=2)
    # ONNX Runtime's Softmax is slow along a short axis.
    exponentials = op("Exp", op("Sub", together, op("ReduceMax", together, [1])))
    probabilities = op("Div", exponentials, op("ReduceSum", exponentials, [1]))
    if len(winner.stand_ins):
        return op("ReduceMean", probabilities, [3], keepdims=0), probabilities
    return probabilities, None


def _combined(graph: Graph, winner: Winner, members: Value) -> tuple[Value, Value]:
    """The labels [texts] and the probabilities [texts, classes] by the winner's rule, before any threshold."""
    op, ensemble = graph.op, winner.ensemble
    if ensemble.rule in RULES:
        return _voted(graph, winner, members)
    mean = op("ReduceSum", op("Mul", members, ensemble.weights), [2], keepdims=0)
    logs = op("Log", op("Max", mean, 1e-12))
    calibrated = op("Softmax", op("Add", op("Mul", logs, float(ensemble.scale)), np.array(ensemble.bias, float)))
    if not winner.classes.ordinal:
        return _best_class(graph, winner, calibrated), calibrated
    past_the_median = op("GreaterOrEqual", op("CumSum", calibrated, 1), 0.5)
    return op("ArgMax", _as_float(graph, past_the_median), axis=1, keepdims=0), calibrated


def _voted(graph: Graph, winner: Winner, members: Value) -> tuple[Value, Value]:
    """The rules of `ensembles/rules.py`."""
    op, rule, positive = graph.op, winner.ensemble.rule, winner.classes.positive
    every_class = np.arange(len(winner.classes))[:, None]
    votes = _best_class(graph, winner, members)
    ballots = _as_float(graph, op("Equal", op("Unsqueeze", votes, [1]), every_class))
    two_highest, _ = graph.op_with_outputs(2, "TopK", members, [2], axis=1)
    confidence = op("ReduceSum", op("Mul", two_highest, [[1.0], [-1.0]]), [1])

    if rule == "confidence_weighted":
        sums = op("ReduceSum", op("Mul", ballots, confidence), [2], keepdims=0)
        return _best_class(graph, winner, sums), op("ReduceMean", members, [2], keepdims=0)
    strengths = op("Mul", ballots, op("Add", confidence, 1.0))
    counts = op("ReduceSum", ballots, [2], keepdims=0)
    if rule == "most_confident":
        label = _best_class(graph, winner, op("ReduceMax", strengths, [2], keepdims=0))
    elif rule == "majority":
        label = _best_class(graph, winner, counts)
    else:
        anybody = op("Greater", op("Gather", counts, positive, axis=1), 0.0)
        label = op("Where", anybody, positive, op("ArgMax", counts, axis=1, keepdims=0))
    voters = op("Unsqueeze", _as_float(graph, op("Equal", votes, op("Unsqueeze", label, [1]))), [1])
    if rule == "most_confident":
        voters = op("Hardmax", op("Mul", voters, op("Add", confidence, 1.0)))
    sums = op("ReduceSum", op("Mul", members, voters), [2], keepdims=0)
    return label, op("Div", sums, op("ReduceSum", voters, [2], keepdims=0))


def _best_class(graph: Graph, winner: Winner, scores: Value) -> Value:
    """[texts, classes, ...] to [texts, ...]. A tie goes to the positive class, and between others to the first."""
    order = np.argsort(np.arange(len(winner.classes)) != winner.classes.positive, kind="stable")
    return graph.op("Gather", order, graph.op("ArgMax", graph.op("Gather", scores, order, axis=1), axis=1, keepdims=0))


def _as_float(graph: Graph, truths: Value) -> Value:
    return graph.op("Cast", truths, to=ir.DataType.FLOAT)
