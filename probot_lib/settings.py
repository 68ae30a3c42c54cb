"""The [model] and [columns] settings, shared by study files and `fit`'s keywords. Imports no torch."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from probot_lib import pairings
from probot_lib.errors import ProBotError, suggest
from probot_lib.limits import MAX_COMPONENTS, MAX_MEMBERS, MAX_WIDTH
from probot_lib.presets import PRESETS


class Settings(BaseModel):
    """Frozen settings in which an unknown key is an error that suggests the nearest name."""

    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="constants")

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggest(key, cls.model_fields)}")
        return values

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate `values`, raising one `ProBotError` with a line for each mistake."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise ProBotError("\n".join(_describe(mistake) for mistake in error.errors())) from None


def _describe(mistake: Mapping[str, Any]) -> str:
    place = ".".join(str(part) for part in mistake["loc"])
    message = mistake["msg"].removeprefix("Value error, ")
    if mistake["type"] not in ("value_error", "missing"):
        message += f", but got {mistake['input']!r}"
    return f"{place}: {message}" if place else message


class ColumnSettings(Settings):
    """What is known about columns beyond their values, by column name. See docs/your-table.md."""

    bounds: dict[str, tuple[float, float]] = {}
    log: list[str] = []
    missing: dict[str, float | list[float]] = {}
    errors: dict[str, str] = {}
    categories: list[str] = []
    include: list[str] = []

    @field_validator("log", "categories", "include", mode="before")
    @classmethod
    def _accept_one_name(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    @field_validator("bounds", mode="before")
    @classmethod
    def _open_ends(cls, bounds: Any) -> Any:
        if not isinstance(bounds, Mapping):
            return bounds
        return {name: _closed(ends) for name, ends in bounds.items()}

    @field_validator("bounds")
    @classmethod
    def _check_order(cls, bounds: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
        for name, (low, high) in bounds.items():
            if not low < high:
                raise ValueError(f"the bounds of {name!r} must be [low, high], but got [{low}, {high}]")
        return bounds

    @property
    def names(self) -> list[str]:
        """Every column that these settings mention."""
        return [name for _, value in self for name in value] + list(self.errors.values())


def _closed(ends: Any) -> Any:
    match ends:
        case [low, high]:
            return (-math.inf if low is None else low, math.inf if high is None else high)
    return ends


Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Scaling = Literal["auto", "standard", "robust-log"]


class ModelSettings(Settings):
    """The network and its training. `None` means chosen from the data. See docs/models.md."""

    preset: Literal["probot", "ocean-colour"] | None = None
    scaling: Scaling = "auto"

    head: pairings.HeadName | None = None
    components: Annotated[Count, Field(le=MAX_COMPONENTS)] | None = None
    covariance: Literal["diagonal", "full", "low-rank"] | None = None
    rank: Annotated[Count, Field(le=MAX_COMPONENTS)] | None = None
    variance_floor: NonNegative = 0.0
    outlier_share: Annotated[float, Field(ge=0, le=0.1)] | None = None

    hidden: Annotated[list[Annotated[Count, Field(le=MAX_WIDTH)]], Field(min_length=1)] | None = None
    activation: Literal["silu", "relu", "leaky_relu", "gelu", "elu", "tanh", "sigmoid", "softplus"] = "silu"
    dropout: Annotated[float, Field(ge=0, lt=1)] | None = None
    shortcuts: bool = True
    members: Annotated[Count, Field(le=MAX_MEMBERS)] | None = None
    bagging: Annotated[float, Field(gt=0, le=1)] = 1.0
    mean_first: bool | None = None

    epistemic: pairings.EpistemicName | None = None
    draws: Annotated[int, Field(ge=2, le=MAX_MEMBERS)] | None = None
    spread: Positive | None = None
    temperature: Positive | None = None

    loss: pairings.LossName | None = None
    blend: Annotated[float, Field(ge=0, le=1)] = 0.0
    beta: Annotated[float, Field(ge=0, le=1)] = 0.5
    evidence_penalty: NonNegative = 0.01
    huber_delta: Positive = 1.0
    robust_c: Positive | None = None
    barron_alpha: Annotated[float, Field(le=2)] = 1.0
    l1: NonNegative | None = None
    l2: NonNegative = 0.0
    balance: NonNegative | None = None

    optimiser: Literal["soap", "adam"] | None = None
    learning_rate: Positive | None = None
    schedule: Literal["linear", "constant"] = "linear"
    weight_decay: NonNegative | None = None
    weight_average: bool = True
    batch_size: Count | None = None
    epochs: Count | None = None
    steps: Count | None = None
    early_stop: Literal["validation", "window", "never"] = "validation"
    patience: Count | None = None
    stop_window: Count = 10
    stop_delta: NonNegative = 1e-3
    restore_best: bool = True
    widen: bool | None = None

    recalibrate: Literal["auto", "always", "never"] = "auto"

    @model_validator(mode="before")
    @classmethod
    def _start_from_preset(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        given = {key: value for key, value in values.items() if value is not None}
        return PRESETS.get(str(given.get("preset")), {}) | given

    @field_validator("head", "loss", "epistemic", mode="before")
    @classmethod
    def _accept_other_spellings(cls, name: Any) -> Any:
        if not isinstance(name, str):
            return name
        plain = "-".join(name.lower().replace("_", " ").split())
        return pairings.OTHER_NAMES.get(plain, plain)

    @model_validator(mode="after")
    def _check_methods_go_together(self) -> Self:
        for conflict in pairings.conflicts(self):
            raise ValueError(conflict)
        return self

    @property
    def fits_mean_only(self) -> bool:
        return self.loss in pairings.MEAN_LOSSES or self.blend == 1

    @property
    def is_robust(self) -> bool:
        return self.loss in pairings.ROBUST_LOSSES

    @property
    def pooled_members(self) -> int:
        """How many networks a trained model holds."""
        return (self.members or 1) * (self.draws or 1)

    def with_head_and_loss(self) -> Self:
        """Fill in whichever of the two is not chosen, to suit the other."""
        head, loss = pairings.head_and_loss(self.head, self.loss)
        return self.model_copy(update={"head": head, "loss": loss})
