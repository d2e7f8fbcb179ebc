"""Writing `model/`: safetensors and JSON, with no corpus text, and nothing that names or singles out an annotator."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from perspray.errors import listed
from perspray.model.fine_tune import CONFIG, STAND_INS, TOKENIZER, TRUNK, WEIGHTS
from perspray.perspectives.anonymity import are_anonymous
from perspray.perspectives.perspective import Perspective, with_grouping
from perspray.runs.atomic import link_or_copy
from perspray.runs.record import FORMAT
from perspray.runs.store import Store, save_arrays
from perspray.settings import CONTROLS
from perspray.study.plan import Plan
from perspray.study.result import SweepResult
from perspray.study.system import Member
from perspray.study.views import of_annotators
from perspray.training.trunk import trunk_weights


def export_model(folder: Path, result: SweepResult, plan: Plan, store: Store, notes: list[str]) -> None:
    winner, experiment = result.winner, plan.experiment
    entry, keys = winner.shipped, winner.shipped.keys
    systems = {member.key: system for system in winner.systems for group in system.members.values() for member in group}
    encoders = [systems[key].encoder for key in keys]
    frozen = [plan.encoders[name].frozen_layers for name in encoders]
    stand_ins: list[np.ndarray] = []

    def described(name: str, member: Member) -> dict[str, Any]:
        place = {"perspective": name, "fine_tune": keys.index(member.key)}
        if member.head is not None:
            return place | {"head": member.head}
        stand_ins.append(of_annotators(result.logits, member.key).stand_ins(member.perspective.annotators))
        return place | {"stand_ins": len(stand_ins) - 1}

    def name_of(member: Member) -> str:
        name = member.perspective.name
        return with_grouping(systems[member.key].grouping, name) if len(winner.groupings) > 1 else name

    description = {
        "format": FORMAT,
        "synthetic": experiment.is_synthetic,
        "classes": asdict(plan.corpus.classes),
        "text_columns": plan.corpus.text_columns,
        "max_tokens": experiment.training.max_tokens,
        "pooling": experiment.training.pooling,
        "precision": result.usage.hardware.device.precision,
        "ensemble": asdict(entry.ensemble),
        "fine_tunes": [f"fine-tune-{number}" for number in range(1, len(keys) + 1)],
        # Fine-tunes of one encoder share its trunk, which is stored with the first of them.
        "trunks": [{"layers": n, "with": encoders.index(name)} for name, n in zip(encoders, frozen, strict=True)],
        "members": [described(name_of(each), each) for each in entry.members],
    }
    if winner.known_annotators:
        description["views"] = [
            described(name, Member(perspective, key, None)) | {"weight": weight}
            for name, perspective in _perspectives_to_ship(result, plan, notes).items()
            for key, weight in winner.known_annotators.panel.items()
        ]
    for index, key in enumerate(keys):
        part, prepared = folder / f"fine-tune-{index + 1}", plan.encoders[encoders[index]]
        link_or_copy(store.weights_path(key), part / WEIGHTS)
        (part / CONFIG).write_text(json.dumps(prepared.encoder.config, indent=2))
        prepared.tokenizer.save(str(part / TOKENIZER))
        if frozen[index] and encoders.index(encoders[index]) == index:
            save_arrays(trunk_weights(prepared.encoder.weights, frozen[index]), part / TRUNK)
    if stand_ins:
        save_arrays({"stand_ins": np.stack(stand_ins)}, folder / STAND_INS)
    (folder / "model.json").write_text(json.dumps(description, indent=2))


def _perspectives_to_ship(result: SweepResult, plan: Plan, notes: list[str]) -> dict[str, Perspective]:
    """Everyone first, and then those of every grouping at its best cluster count, whichever won."""
    winner = result.winner
    means = [each for each in result.candidates if each.rule == "mean" and each.encoders == winner.encoders[:1]]
    # The winner's groups are in the model already, so the others must be anonymous beside them.
    means.sort(key=lambda each: each.groupings != winner.groupings)
    named = [
        (each.groupings[0], member.perspective)
        for each in means
        if each.groupings[0] not in CONTROLS or each.groupings == winner.groupings
        for member in each.shipped.members
        if member.perspective.annotators is not None
    ]
    counts = Counter(["everyone", *(perspective.name for _, perspective in named)])
    groups = {
        each.name if counts[each.name] == 1 else with_grouping(grouping, each.name): each for grouping, each in named
    }
    verdicts = dict(zip(groups, are_anonymous(groups.values(), plan.trained_annotators), strict=True))
    if withheld := [name for name in groups if not verdicts[name]]:
        notes.append(
            f"The model has no view for {listed(withheld)}. Alone, or beside the other groups' views, "
            "it could single somebody out."
        )
    return {"everyone": Perspective("everyone")} | {name: each for name, each in groups.items() if verdicts[name]}
