"""A folder of the LeWiDi 2023 or 2025 shared task, as a long table."""

import json
import re
from pathlib import Path
from typing import Any

import pandas as pd

from perspray.corpus.files import as_text, flattened
from perspray.errors import InputError

# The fields to read as a pair, the one that was judged first.
_PAIRS = (("reply", "post"), ("user", "agent"), ("response", "context"))


def read_lewidi(folder: Path) -> pd.DataFrame:
    """Columns: item, annotator, label, split, lang, text, the text's own fields, `other_info`, and any traits."""
    files = {path: match[1] for path in sorted(folder.iterdir()) if (match := _split_of(path))}
    if not files:
        raise InputError(f"{folder} is a folder without LeWiDi's NAME_train.json. Name a table in it instead")
    if len({path.name.removesuffix(f"_{split}.json") for path, split in files.items()}) > 1:
        raise InputError(f"{folder} holds more than one LeWiDi corpus. Give each a folder of its own")
    traits = {
        str(name): flattened(record)
        for path in folder.glob("*annotators_meta.json")
        for name, record in _load(path).items()
    }
    rows = []
    for path, split in files.items():
        for key, record in _load(path).items():
            try:
                # Ids start again in each split.
                item = {"item": f"{split}-{key}", "split": split, **_item_cells(record)}
                for label in _label_cells(record):
                    who = label["annotator"]
                    rows.append({**(traits.get(who) or traits.get(who.removeprefix("Ann"), {})), **item, **label})
            except (KeyError, TypeError, ValueError, AttributeError) as error:
                raise InputError(f'{path.name}, record "{key}" is not in LeWiDi\'s layout: {error!r}') from None
    return pd.DataFrame(rows, index=range(1, len(rows) + 1), dtype=str).fillna("")


def _split_of(path: Path) -> re.Match[str] | None:
    return re.fullmatch(r".+_(train|dev|test)\.json", path.name)


def _load(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path.name} is not a JSON object of records: {error}") from None


def _item_cells(record: dict[str, Any]) -> dict[str, str]:
    text = record["text"]
    if isinstance(text, str) and text.startswith('{"prev_agent"'):
        text = json.loads(text)
    info = record.get("other_info") or {}
    cells = {name: as_text(value) for name, value in info.items() if not isinstance(value, dict)}
    cells = {name: cell for name, cell in cells.items() if not re.fullmatch(r"annotators group|group\d", name)}
    cells["lang"] = as_text(record.get("lang"))
    if isinstance(text, str):
        return cells | {"text": text}
    fields = flattened(text)
    first, *second = next((pair for pair in _PAIRS if set(pair) <= set(fields)), list(fields)[:2])
    return cells | fields | {"text": fields[first], "text_pair": fields[second[0]] if second else ""}


def _label_cells(record: dict[str, Any]) -> list[dict[str, str]]:
    labels = record.get("annotations") or {}
    if isinstance(labels, str):
        pairs = list(zip(record["annotators"].split(","), labels.split(","), strict=True))
    else:
        pairs = list(labels.items())
    rows = [{"annotator": annotator, "label": as_text(label)} for annotator, label in pairs]
    info = record.get("other_info") or {}
    if "annotators group" in info:
        for row, group in zip(rows, info["annotators group"].split(","), strict=False):
            row["group"] = info.get(group, group)
    return rows or [{"annotator": "", "label": ""}]
