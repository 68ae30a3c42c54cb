"""The [model] and [columns] settings, shared by study files and `fit`'s keywords. Imports no torch."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from probot_lib.errors import ProBotError, suggest
from probot_lib.limits import MAX_COMPONENTS, MAX_MEMBERS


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
    """What is known about columns beyond their values, by column name."""

    bounds: dict[str, tuple[float, float]] = {}
    log: list[str] = []
    missing: dict[str, float | list[float]] = {}
    errors: dict[str, str] = {}
    categories: list[str] = []


class ModelSettings(Settings):
    """The network and its training. `None` means chosen from the size of the data."""

    preset: Literal["probot", "ocean-colour"] | None = None
    head: Literal["mixture"] = "mixture"
    components: Annotated[int, Field(ge=1, le=MAX_COMPONENTS)] | None = None
    members: Annotated[int, Field(ge=1, le=MAX_MEMBERS)] | None = None
    hidden: list[Annotated[int, Field(ge=1)]] | None = None
    epochs: Annotated[int, Field(ge=1)] | None = None
    recalibrate: Literal["auto", "always", "never"] = "auto"
