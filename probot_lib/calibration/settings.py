"""The [calibration] table of a study. Imports no torch."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from probot_lib.settings import Settings

Share = Annotated[float, Field(gt=0, lt=1)]
Flag = Literal["distance", "mahalanobis", "density", "entropy", "disagreement"]
_NEEDS = {
    "neighbours": "method = 'local'",
    "space": "method = 'local'",
    "level": "conformal",
    "group": "conformal",
    "joint": "conformal",
    "false_alarms": "flags",
}


class CalibrationSettings(Settings):
    """What is done to a trained model beyond the default. See docs/calibration.md."""

    method: Literal["global", "local"] | None = None
    neighbours: Annotated[float, Field(gt=0, le=1)] | None = None
    space: Literal["inputs", "hidden"] = "inputs"

    conformal: Literal["split", "normalised", "cqr"] | None = None
    level: Share = 0.9
    group: str | None = None
    joint: bool = True

    flags: list[Flag] | None = None
    false_alarms: Share = 0.005

    rows: Annotated[float, Field(ge=0, le=0.8)] | None = None

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        chosen = {
            "method = 'local'": self.method == "local",
            "conformal": self.conformal,
            "flags": self.flags,
        }
        for key, needed in _NEEDS.items():
            if getattr(self, key) != type(self).model_fields[key].default and not chosen[needed]:
                raise ValueError(f"{key} has no effect without {needed}. Set that too, or leave it out")
        return self

    @property
    def extra_rows(self) -> float:
        """The share of the training rows that joins the calibration rows."""
        return 0.15 * bool(self.method or self.conformal or self.flags) if self.rows is None else self.rows
