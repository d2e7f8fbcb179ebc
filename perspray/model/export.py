"""Writing `model/`: safetensors and JSON, with no annotator id and no corpus text."""

import json
import os
import shutil
from dataclasses import asdict
from pathlib import Path

from perspray.runs.atomic import replacing
from perspray.runs.folder import FORMAT
from perspray.runs.store import Store
from perspray.study.candidates import Candidate
from perspray.study.plan import Plan


def export_model(folder: Path, winner: Candidate, plan: Plan, store: Store, precision: str) -> None:
    entry, experiment = winner.shipped, plan.experiment
    systems = {member.key: system for system in winner.systems for group in system.members.values() for member in group}
    keys = list(dict.fromkeys(member.key for member in entry.members))
    several = len(winner.groupings) > 1
    description = {
        "format": FORMAT,
        "synthetic": experiment.is_synthetic,
        "classes": asdict(plan.corpus.classes),
        "text_columns": plan.corpus.text_columns,
        "max_tokens": experiment.training.max_tokens,
        "pooling": experiment.training.pooling,
        "precision": precision,
        "ensemble": asdict(entry.ensemble),
        "fine_tunes": [f"fine-tune-{number}" for number in range(1, len(keys) + 1)],
        "members": [
            {
                "perspective": f"{systems[each.key].grouping}: " * several + each.perspective.name,
                "fine_tune": keys.index(each.key),
                "head": each.head,
            }
            for each in entry.members
        ],
    }
    with replacing(folder) as partial:
        for number, key in enumerate(keys, 1):
            part, prepared = partial / f"fine-tune-{number}", plan.encoders[systems[key].encoder]
            part.mkdir(parents=True)
            (part / "config.json").write_text(json.dumps(prepared.encoder.config, indent=2))
            prepared.tokenizer.save(str(part / "tokenizer.json"))
            try:
                os.link(store.weights_path(key), part / "model.safetensors")
            except OSError:
                shutil.copyfile(store.weights_path(key), part / "model.safetensors")
        (partial / "model.json").write_text(json.dumps(description, indent=2))
