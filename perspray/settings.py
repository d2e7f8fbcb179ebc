"""Every setting, with its default and its rule. docs/settings.md describes them."""

import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    field_validator,
    model_validator,
)

GroupingName = Literal[
    "everyone", "traits", "clusters", "leanings", "polarization", "random_items", "random_annotators"
]
Metric = Literal[
    "cross_entropy",
    "macro_f1",
    "macro_precision",
    "macro_recall",
    "f1",
    "precision",
    "recall",
    "accuracy",
    "average_precision",
    "recall_at_precision",
    "precision_at_recall",
    "manhattan",
    "annotator_error",
    "annotator_cross_entropy",
    "perspective_f1",
    "wasserstein",
    "annotator_distance",
]
MINED = ("clusters", "leanings", "polarization")
MAJORITY_VOTE = "majority_vote"
# Groupings that stand for no view of anyone's, and so can show nothing about perspectives.
CONTROLS = ("everyone", "random_items", "random_annotators", MAJORITY_VOTE)
PANEL = "panel"
HUB = "hf:"
DEMO_DATA = "synthetic:demo"
OWN_SPLITS = ("train", "validation", "test", "unlabelled")


def _as_list(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple) else [value]


def _as_seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    units = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
    parts = re.findall(r"([\d.]+)\s*([a-z]*)", value)
    if not re.fullmatch(r"\s*(\d+(\.\d+)?\s*(s|min|m|h|d|)\s*){1,4}", value):
        raise ValueError("write a time like 90s, 45m or 1h30m")
    return sum(float(number) * units[unit] for number, unit in parts)


def _form(value: Any) -> str:
    return "(mapping)" if isinstance(value, dict | BaseModel) else "(values)"


Texts = Annotated[list[str], BeforeValidator(_as_list)]
Seconds = Annotated[float, BeforeValidator(_as_seconds), Field(gt=0)]
FileName = Annotated[str, Field(pattern=r"^\w[\w .+-]*$")]
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(gt=0, lt=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class Range[T](Section):
    min: T
    max: T

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min > self.max:  # type: ignore[operator]
            raise ValueError("min is above max")
        return self


def _searched(number: Any) -> Any:
    """One value, a list of values, or a range."""
    values = Annotated[list[number], BeforeValidator(_as_list), Field(min_length=1), Tag("(values)")]
    return Annotated[values | Annotated[Range[number], Tag("(mapping)")], Discriminator(_form)]


Rates: Any = _searched(Annotated[float, Field(gt=0)])
Gammas: Any = _searched(Annotated[float, Field(ge=0)])
ClusterCounts: Any = _searched(Annotated[int, Field(ge=2)])


class Bin(Section):
    """Numbers from `min` to `max`, both included."""

    min: float | None = None
    max: float | None = None


Bins = dict[str, Annotated[Annotated[Bin, Tag("(mapping)")] | Annotated[Texts, Tag("(values)")], Discriminator(_form)]]


class Table(Section):
    """Where labelled texts are, and how to read them."""

    path: str | None = None
    format: str | None = None
    encoding: str = "utf-8-sig"
    quotes: bool = True
    sheet: str | None = None
    text: Annotated[Texts, Field(min_length=1, max_length=2)] | None = None
    label: str | None = None
    where: dict[str, Texts] = {}
    positive: Texts = []
    negative: Texts = []
    positive_class: str | None = None
    ignore: Texts = []


class Data(Table):
    item: str | None = None
    annotator: str | None = None
    annotator_columns: Texts = []
    texts_path: str | None = None
    traits_path: str | None = None
    split: str | Literal[False] | None = None
    validation_share: Share = 0.15
    test_share: Share = 0.15
    split_seed: int = 0
    keep_together: str | None = None
    ordinal: bool | list[str] | None = None
    ties: Literal["drop", "positive", "negative"] = "drop"
    traits: dict[str, Bins | None] | None = None

    @field_validator("traits", mode="before")
    @classmethod
    def _names_alone(cls, value: Any) -> Any:
        return dict.fromkeys(_as_list(value)) if isinstance(value, str | list) else value

    @field_validator("split", mode="before")
    @classmethod
    def _off(cls, value: Any) -> Any:
        return False if value == "false" else value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.validation_share + self.test_share >= 1:
            raise ValueError("validation_share and test_share leave nothing to train on")
        if self.ordinal and self.positive:
            raise ValueError("positive makes two classes and ordinal keeps every level: choose one")
        if self.negative and not self.positive:
            raise ValueError("negative needs positive")
        return self


class OwnGrouping(Section):
    name: str
    traits: Texts = []
    file: str | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.traits) == bool(self.file):
            raise ValueError("give either traits or file")
        if self.name in (*get_args(GroupingName), MAJORITY_VOTE):
            raise ValueError(f"{self.name} is a built-in grouping: choose another name")
        return self


Grouping = Annotated[
    Annotated[GroupingName, Tag("(values)")] | Annotated[OwnGrouping, Tag("(mapping)")], Discriminator(_form)
]


class Training(Section):
    layout: Literal["annotator", "joint", "separate"] = "annotator"
    frozen_layers: Annotated[int, Field(ge=0)] | None = None
    targets: Literal["soft", "majority"] = "soft"
    class_weights: Literal["none", "balanced"] = "none"
    learning_rate: Rates | None = None
    focal_gamma: Gammas = [0.0, 1.0, 2.0]
    epochs: Count = 3
    patience: Count = 1
    stop_on: Literal["calibrated", "loss"] = "calibrated"
    batch_size: Count = 16
    max_tokens: Annotated[int, Field(ge=8)] = 128
    warmup: Annotated[float, Field(ge=0, lt=1)] = 0.06
    pooling: Literal["mean", "first"] = "mean"
    precision: Literal["auto", "fp32", "bf16"] = "auto"

    @field_validator("frozen_layers", mode="before")
    @classmethod
    def _auto(cls, value: Any) -> Any:
        return None if value == "auto" else value


class Search(Section):
    trials: Count = 6
    rungs: Count = 3
    parallel: Count | None = None
    metric: Metric = "cross_entropy"
    precision: Share = 0.9
    recall: Share = 0.9
    max_selected: Annotated[int, Field(ge=0)] = 4
    time_limit: Seconds | None = None
    max_gpus: Annotated[int, Field(ge=0)] | None = None
    max_workers: Count | None = None
    workers_per_gpu: Count = 1
    wait_for_workers: Seconds = 900


class Experiment(Section):
    name: FileName = "sweep"
    synthetic: bool = False
    data: Data = Data()
    cross_domain: dict[FileName, Table] = {}
    encoders: Annotated[Texts, Field(min_length=1)] | None = None
    groupings: Annotated[list[Grouping], BeforeValidator(_as_list), Field(min_length=1)] | None = None
    clusters: ClusterCounts | None = None
    training: Training = Training()
    search: Search = Search()
    seeds: Count = 1
    tracking: Literal["mlflow", "wandb", "tensorboard"] | None = None
    tracking_report: Literal["scores", "full"] = "scores"

    @property
    def is_synthetic(self) -> bool:
        return self.synthetic or self.data.path == DEMO_DATA

    @field_validator("tracking", mode="before")
    @classmethod
    def _none(cls, value: Any) -> Any:
        return None if value == "none" else value

    @model_validator(mode="before")
    @classmethod
    def _layout_that_suits(cls, raw: Any) -> Any:
        """Majority targets and `random_items` need heads of their own, which a model of each annotator has not."""
        training = raw.get("training", {}) if isinstance(raw, dict) else None
        if not isinstance(training, dict):
            return raw
        if training.get("targets") != "majority" and "random_items" not in _as_list(raw.get("groupings")):
            return raw
        if training.get("layout") == "annotator":
            raise ValueError(
                "training.targets=majority and the grouping random_items need training.layout joint or separate"
            )
        return raw | {"training": {"layout": "joint"} | training}

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        groupings = [each if isinstance(each, str) else each.name for each in self.groupings or []]
        for setting, names in ("encoders", self.encoders or []), ("groupings", groupings):
            if len(set(names)) < len(names):
                raise ValueError(f"{setting} lists one of its entries twice")
        if taken := set(self.cross_domain) & set(OWN_SPLITS):
            raise ValueError(f"cross_domain cannot hold a set named {taken.pop()}")
        return self
