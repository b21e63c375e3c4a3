"""params.yaml. docs/parameters.md explains every key."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, field_validator, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from adapt.config.base import Settings
from adapt.config.choices import METHODS, RULES, STRATEGIES
from adapt.utils.names import SKIP_NAME, UNKNOWN_NAME, Renaming, fold
from serve.errors import InputError, ParameterError
from serve.utils.files import read_lines
from serve.utils.formats import refuse_newer

FORMAT_VERSION = 1
SMALL_CNN = "small-cnn"
LAYERS = "+layers"
"""After a backbone's name, it adds earlier layers to the features."""
DINOV2 = "facebook/dinov2-small"
SIGLIP = "google/siglip-base-patch16-224"
CANDIDATES = {"auto": [SIGLIP, DINOV2, DINOV2 + LAYERS], "fast": [DINOV2, DINOV2 + LAYERS]}
SAMPLE_SIZE = 10_000


def _as_list(value: Any) -> Any:
    if isinstance(value, str) and "," in value:
        raise ValueError(f'write [{value}] for several names, or ["{value}"] for one')
    return [] if value is None else value if isinstance(value, list) else [value]


def _lower_case(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_as_list)]
Options = Annotated[dict[str, Any], BeforeValidator(lambda options: options or {})]


def _per_channel(value: Any) -> Any:
    """One number, or three in a list or a text."""
    values = re.findall(r"[^\s,;()\[\]]+", value) if isinstance(value, str) else value
    values = [values] if isinstance(values, int | float) else values
    return values * 3 if isinstance(values, list) and len(values) == 1 else values


class Preprocessing(Settings, frozen=True):
    """Of a user's own model. What is empty comes from its architecture."""

    size: int | None = Field(None, ge=8, le=1024)
    crop: float | None = Field(None, ge=0, le=1)
    """The share of the shorter side that is kept. 0 stretches the whole picture."""
    mean: Annotated[tuple[float, float, float] | None, BeforeValidator(_per_channel)] = None
    std: Annotated[
        tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None, BeforeValidator(_per_channel)
    ] = None
    channels: Annotated[
        Literal["RGB", "BGR"] | None, BeforeValidator(lambda text: text and str(text).upper())
    ] = None

    @field_validator("crop")
    @classmethod
    def _keeps_enough(cls, crop: float | None) -> float | None:
        if crop and crop < 0.25:
            raise ValueError("give the share of the shorter side that is kept, from 0.25; or 0 to stretch")
        return crop


class Data(Settings, frozen=True):
    dataset: str | None = None
    copy_path: str | None = Field(None, alias="copy")
    source: str | None = None
    source_model: str | None = None
    architecture: str | None = None
    preprocessing: Preprocessing = Preprocessing()
    classes: str | None = None
    file_column: str | None = None
    label_column: str | None = None
    target: str | Annotated[list[str], Field(min_length=1)] | None = None
    truth: str | None = None
    test: str | None = None
    known: Annotated[int, Field(ge=2)] | list[str] | None = None
    new_classes: Names = Field(default_factory=list)
    renamed: Annotated[dict[str, str], BeforeValidator(lambda names: names or {})] = Field(
        default_factory=dict
    )

    @field_validator("renamed")
    @classmethod
    def _one_step_each(cls, renamed: dict[str, str]) -> dict[str, str]:
        """An answer may have either name, so it must be clear which is meant."""
        today = Renaming(renamed)
        for old, new in renamed.items():
            if fold(old) in (UNKNOWN_NAME, SKIP_NAME) or fold(new) == SKIP_NAME or not new.strip():
                raise ValueError(f"{old!r} cannot become {new!r}")
            if today(new) != new:
                raise ValueError(f"{new!r} is both an old name and a new one; give {old!r} its final name")
        return renamed

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.source and self.source_model:
            raise ValueError("give only one of `source` and `source_model`")
        if not (self.source or self.source_model or self.classes):
            raise ValueError("give `source`, `source_model`, or a file of `classes`")
        if (self.architecture or self.preprocessing != Preprocessing()) and not self.source_model:
            raise ValueError("`architecture` and `preprocessing` describe a `source_model`; give one")
        if self.target is None:
            raise ValueError("give `target`, the new images or features")
        if self.known and not self.source:
            raise ValueError("`known` picks classes of the source data, so it needs `source`")
        return self


class BackboneSettings(Settings, frozen=True):
    name: str | Annotated[list[str], Field(min_length=1)] = DINOV2
    """New workspaces get `auto` from the template. A file without this key keeps the backbone that it had."""
    image_size: int | None = Field(None, ge=8, le=1024)
    precision: Annotated[Literal["auto", "fp32", "int8"], BeforeValidator(_lower_case)] = "auto"
    finetune: bool = False
    flip: bool = True
    replace: bool = False
    """Whether `auto` works on this backbone, and not on a source model's own."""


class SourceTraining(Settings, frozen=True):
    epochs: int = Field(20, ge=1)
    batch_size: int = Field(64, ge=2)
    learning_rate: float = Field(0.01, gt=0)


class MethodChoice(Settings, frozen=True):
    name: Annotated[str, AfterValidator(METHODS.spelling)] = "auto"
    options: Options = Field(default_factory=dict)


class QuerySettings(Settings, frozen=True):
    strategy: Annotated[str, AfterValidator(STRATEGIES.spelling)] | None = None
    budget: float = Field(0.05, ge=0)
    rounds: int = Field(5, ge=1)
    shots: int | None = Field(None, ge=1)
    audit: Annotated[Annotated[int, Field(ge=0)] | Literal["auto"], BeforeValidator(_lower_case)] = 0
    sample: int = Field(SAMPLE_SIZE, ge=100)

    @field_validator("budget")
    @classmethod
    def _share_or_count(cls, budget: float) -> float:
        if budget > 1 and not budget.is_integer():
            raise ValueError(f"{budget} is neither a share below 1 nor a whole number of labels")
        return budget


class OpenSet(Settings, frozen=True):
    enabled: bool = True
    rule: Annotated[str, AfterValidator(RULES.spelling)] | None = None
    threshold: float | None = Field(None, ge=0, le=1)
    known_loss: float | None = Field(None, gt=0, lt=1)
    precision: float | None = Field(None, ge=0.5, lt=1)

    @model_validator(mode="after")
    def _one_way_to_set_the_threshold(self) -> Self:
        if self.known_loss is not None and (self.threshold is not None or self.rule is not None):
            raise ValueError("`known_loss` sets the threshold itself; leave `threshold` and `rule` empty")
        return self


class Params(Settings, frozen=True):
    version: int = Field(FORMAT_VERSION, le=FORMAT_VERSION)
    seed: int = Field(0, ge=0, lt=2**32)
    device: Annotated[Literal["auto", "cpu", "cuda"], BeforeValidator(_lower_case)] = "auto"
    cluster: str | None = None
    """A Ray address, for embedding."""
    data: Data
    backbone: BackboneSettings = BackboneSettings()
    source_training: SourceTraining = SourceTraining()
    method: MethodChoice = MethodChoice()
    query: QuerySettings = QuerySettings()
    open_set: OpenSet = OpenSet()

    @model_validator(mode="after")
    def _shots_need_truth(self) -> Self:
        if self.query.shots and not self.data.truth:
            raise ValueError(
                "`query.shots` draws labels from the truth; give `data.truth`, "
                "or list your own examples in labels.csv"
            )
        return self

    @model_validator(mode="after")
    def _onnx_stays_frozen(self) -> Self:
        if self.tunes_every_fit and str(self.data.source_model).lower().endswith(".onnx"):
            raise ValueError("an ONNX source model cannot be fine-tuned; set backbone.finetune to false")
        return self

    @model_validator(mode="after")
    def _names_alone_need_text(self) -> Self:
        if not (self.data.source or self.data.source_model) and self.candidates[0] in CANDIDATES["fast"]:
            raise ValueError(
                f"the backbone {self.candidates[0]} reads no text, so names alone cannot start a model; "
                "give a source, or set backbone.name to auto and leave backbone.image_size empty"
            )
        return self

    @property
    def candidates(self) -> list[str]:
        """The backbones that the answers choose among. The first is used until they prefer another."""
        name = self.backbone.name
        names = CANDIDATES.get(name.lower(), [name]) if isinstance(name, str) else list(dict.fromkeys(name))
        if names == CANDIDATES["auto"] and self.image_size:  # SigLIP takes one size only.
            names = CANDIDATES["fast"]
        return names if self.data.source else names[:1]

    @property
    def replaces_backbone(self) -> bool:
        return bool(self.data.source_model) and self.backbone.replace and self.method.name == "auto"

    @property
    def has_own_backbone(self) -> bool:
        return bool(self.data.source_model) and not self.replaces_backbone

    @property
    def image_size(self) -> int | None:
        """Of the candidates. Beside a source model, `backbone.image_size` is that model's."""
        return None if self.data.source_model else self.backbone.image_size

    @property
    def tunes_at_the_end(self) -> bool:
        """`auto` runs its rounds on the frozen backbone, whatever `backbone.finetune` says."""
        return self.backbone.finetune and self.method.name == "auto"

    @property
    def tunes_every_fit(self) -> bool:
        return self.backbone.finetune and not self.tunes_at_the_end


def read_yaml(text: str, origin: str) -> Any:
    """YAML 1.2, as DVC reads it: `1e-3` is a number and `no` is text."""
    try:
        return YAML(typ="safe", pure=True).load(text)
    except MarkedYAMLError as error:
        place = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ParameterError(f"{origin}{place} is not valid YAML: {error.problem}") from None
    except (YAMLError, ValueError) as error:
        raise ParameterError(f"{origin} is not valid YAML: {error}") from None


def load_params(path: Path) -> Params:
    if not path.is_file():
        raise InputError(f"there is no {path}; change into a workspace, or make one with `acclimate init`")
    values = read_yaml("".join(read_lines(path)), str(path))
    refuse_newer(path, isinstance(values, dict) and values.get("version"), FORMAT_VERSION)
    return Params.parse(values, str(path))
