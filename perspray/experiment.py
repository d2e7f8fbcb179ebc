"""From a SOURCE and `--set` overrides to checked settings, and back to YAML."""

import copy
import difflib
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from perspray import settings
from perspray.errors import InputError, listed
from perspray.settings import DEMO_DATA, HUB, Experiment

_KNOWN = Path(__file__).parent / "known"


class _Loader(yaml.SafeLoader):
    """Leaves every scalar but null as typed, for its setting to read: `5e-6` can be a number, and `no` a label."""

    yaml_implicit_resolvers = {}  # noqa: RUF012

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for key, _ in node.value:
            if keys.count(key.value) > 1:
                raise yaml.MarkedYAMLError(problem=f'"{key.value}" is given twice', problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^(~|null|)$"), ["~", "n", ""])
_Loader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"^<<$"), ["<"])


def load_experiment(source: str | Path | None, overrides: Mapping[str, Any] | None = None) -> Experiment:
    """`source` is an experiment file, a data file or folder, or a known corpus. `overrides` has dotted keys.

    Paths come out absolute: those in a file are relative to it, the rest to the working directory.
    """
    raw, overrides = _source_settings(str(source or default_source())), dict(overrides or {})
    # Settings of `data` that come as one mapping are still about the source's labels.
    if isinstance(overrides.get("data"), dict) and isinstance(raw.get("data"), dict) and "path" in raw["data"]:
        overrides["data"] = {"path": raw["data"]["path"]} | overrides["data"]
    return resolve(raw, overrides)


def default_source() -> str:
    return os.environ.get("PERSPRAY_EXPERIMENT") or "demo"


def resolve(raw: dict[str, Any], overrides: Mapping[str, Any] | None) -> Experiment:
    for key, value in (overrides or {}).items():
        *sections, last = key.split(".")
        node = raw
        for section in sections:
            if not isinstance(node.get(section), dict):
                node[section] = {}
            node = node[section]
        # The caller's own mappings must not be changed by what follows.
        node[last] = copy.deepcopy(value)
    _anchor(raw, Path.cwd())
    try:
        return Experiment.model_validate(raw)
    except ValidationError as error:
        raise InputError("\n".join(map(_explain, error.errors()))) from None


def parse_overrides(assignments: Sequence[str] | None) -> dict[str, Any]:
    overrides = {}
    for assignment in assignments or []:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f'--set takes KEY=VALUE, and "{assignment}" has no "="')
        overrides[key.strip()] = _parse(value, f"--set {key}")
    return overrides


def to_yaml(experiment: Experiment) -> str:
    return yaml.safe_dump(experiment.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


def _source_settings(source: str) -> dict[str, Any]:
    known = {path.stem: path for path in sorted(_KNOWN.glob("*.yaml"))}
    path = known.get(source) or Path(source).expanduser()
    if not path.exists() and not source.startswith(HUB):
        raise InputError(f"{source}: no such file or folder, and not a corpus known by name ({listed(known)})")
    name = re.sub(r"[^\w.+-]+", "-", path.resolve().stem).lstrip(".+-") or "sweep"
    if path.suffix.lower() not in {".yaml", ".yml"}:
        return {"name": name, "data": {"path": source}}
    raw = _parse(path.read_bytes(), source)
    if not isinstance(raw, dict):
        raise InputError(f"{source}: an experiment file is a mapping of settings, such as data: {{path: labels.csv}}")
    _anchor(raw, path.parent)
    return {"name": name, **{key: value for key, value in raw.items() if value is not None}}


def _parse(text: str | bytes, where: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark and isinstance(text, bytes) else ""
        hint = "Put quotes round a value that begins with a symbol"
        raise InputError(f"{where}{line}: not valid YAML ({getattr(error, 'problem', error)}). {hint}") from None
    except RecursionError:
        raise InputError(f"{where} is nested too deeply to be settings") from None


def change_paths(raw: dict[str, Any], change: Callable[[str], str]) -> None:
    """Apply `change` to every setting that can be a path, the encoders among them. `raw` need not be valid."""

    def entries(value: Any) -> Iterator[dict[str, Any]]:
        return (each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict))

    def changed(value: Any) -> Any:
        return change(str(value)) if isinstance(value, str | Path) else value

    others = [table for sets in entries(raw.get("cross_domain")) for table in sets.values()]
    for holder in *entries(raw.get("data")), *entries(others), *entries(raw.get("groupings")):
        for key in ("path", "texts_path", "traits_path", "file"):
            if key in holder:
                holder[key] = changed(holder[key])
    if encoders := raw.get("encoders"):
        raw["encoders"] = list(map(changed, encoders if isinstance(encoders, list) else [encoders]))


def _anchor(raw: dict[str, Any], base: Path) -> None:
    encoders = raw.get("encoders")
    names = encoders if isinstance(encoders, list) else [encoders]

    def absolute(path: str) -> str:
        place = (base / Path(path).expanduser()).resolve()
        named = path.startswith((HUB, DEMO_DATA)) or (path in names and not path.startswith(".") and not place.is_dir())
        return path if named else str(place)

    change_paths(raw, absolute)


def _explain(error: Any) -> str:
    path = [str(part) for part in error["loc"] if re.fullmatch(r"[^(\[]+", str(part)) and not isinstance(part, int)]
    key = ".".join(path)
    if error["type"] == "extra_forbidden":
        every = {name.rpartition(".")[2]: name for name in reversed(list(setting_names()))}
        close = difflib.get_close_matches(path[-1], every, 1)
        siblings = [name.rpartition(".")[2] for name in setting_names() if name.split(".")[:-1] == path[:-1]]
        hint = f"did you mean {every[close[0]]}?" if close else f"there are {', '.join(siblings)}"
        return f"{key} is not a setting; {hint}" if close or siblings else f"{key} is not a setting"
    reason = error["msg"].removeprefix("Value error, ")
    if error["type"] == "model_type":
        reason = "it should hold settings, as in {key: value}"
    given = "" if isinstance(error["input"], dict) else f" (given: {error['input']})"
    if isinstance(error["input"], str) and "," in given:
        given += "; write a list as [a, b]"
    return f"{key or 'settings'}: {reason[0].lower()}{reason[1:]}{given}"


def setting_names(section: type[BaseModel] = Experiment) -> Iterator[str]:
    for name, field in section.model_fields.items():
        yield name
        if isinstance(field.default, settings.Section):
            yield from (f"{name}.{inner}" for inner in setting_names(type(field.default)))
