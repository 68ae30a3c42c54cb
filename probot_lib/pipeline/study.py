"""The study file: what to learn from, with which settings. See docs/studies.md."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from probot_lib.calibration.settings import CalibrationSettings
from probot_lib.errors import ProBotError, suggest
from probot_lib.limits import MAX_DRAWS
from probot_lib.pipeline.observed import ObservedSettings
from probot_lib.pipeline.overrides import Overrides, apply_overrides
from probot_lib.settings import ColumnSettings, ModelSettings, Settings
from probot_lib.simulators.catalogue import examples
from probot_lib.simulators.priors import PriorEntry
from probot_lib.simulators.settings import SimulatorSettings

Direction = Literal["forward", "inverse"]
DIRECTIONS: tuple[Direction, ...] = ("forward", "inverse")

_one_or_many = BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
Names = Annotated[list[str], _one_or_many, Field(min_length=1)]


class TableSettings(Settings):
    """The [table] table.

    Attributes:
        inputs: By default every other column that is fit to be one.
        group: Rows with the same value in this column stay on the same side of every split.
        test: The share of rows kept for the report.
    """

    path: str
    targets: Names
    inputs: Names | None = None
    group: str | None = None
    weights: str | None = None
    test: Annotated[float, Field(gt=0, le=0.9)] = 0.15

    @model_validator(mode="after")
    def _each_column_has_one_role(self) -> Self:
        names = [*self.targets, *(self.inputs or ())]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"{twice[0]!r} is named twice. Each column is one input or one target")
        return self

    def locate(self, folder: Path) -> Path:
        return locate_table(folder, self.path)


class DiagnosticSettings(Settings):
    samples: Annotated[int, Field(ge=2, le=MAX_DRAWS)] = 1000
    group: str | None = None
    clusters: Annotated[int, Field(ge=0, le=100)] = 6
    neighbours: Annotated[float, Field(gt=0, le=1)] = 0.2
    scores: bool = False
    exceed: dict[str, float] = {}
    posterior_rows: Annotated[int, Field(ge=1)] = 500


class ComputeSettings(Settings):
    """Where the work is done. Never part of a cache key."""

    workers: Annotated[int, Field(ge=1)] | None = None
    device: str = "auto"
    dask_address: str | None = None


class Study(Settings):
    """A whole study. Its paths are relative to `folder`."""

    name: Annotated[str, Field(min_length=1, max_length=200)]
    folder: Path
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    directions: Annotated[list[Direction], _one_or_many, Field(min_length=1)]
    simulator: SimulatorSettings | None = None
    prior: dict[str, PriorEntry] = {}
    table: TableSettings | None = None
    observed: ObservedSettings | None = None
    columns: ColumnSettings = ColumnSettings()
    model: ModelSettings = ModelSettings()
    forward: ModelSettings | None = None
    inverse: ModelSettings | None = None
    calibration: CalibrationSettings = CalibrationSettings()
    diagnostics: DiagnosticSettings = DiagnosticSettings()
    compute: ComputeSettings = ComputeSettings()

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, values: Mapping[str, Any]) -> Mapping[str, Any]:
        filled = {"directions": ["forward"] if values.get("table") else list(DIRECTIONS), **values}
        shared = values.get("model", {})
        for direction in DIRECTIONS:
            if isinstance(own := values.get(direction), dict) and isinstance(shared, dict):
                filled[direction] = shared | own
        return filled

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.simulator is None) == (self.table is None):
            raise ValueError("A study needs either a [simulator] or a [table], and not both.")
        if self.simulator and not self.prior:
            raise ValueError("A [simulator] needs a [prior], with lines such as u = { uniform = [0, 1] }.")
        if self.table and self.prior:
            raise ValueError("A [table] takes no [prior]. Give limits as bounds under [columns].")
        if len(set(self.directions)) < len(self.directions):
            raise ValueError("directions names one direction twice.")
        return self

    @model_validator(mode="after")
    def _can_explain_its_observations(self) -> Self:
        if self.observed and not self.has_pair:
            raise ValueError("[observed] needs a [simulator] and both directions. Or use `probot predict`.")
        for name in self.observed.prior.keys() - self.prior if self.observed else ():
            raise ValueError(
                f"observed.prior names {name!r}, which is no parameter. {suggest(name, self.prior)}"
            )
        return self

    @property
    def has_pair(self) -> bool:
        """Whether there are two models and a prior, so that one model may correct the other."""
        return self.simulator is not None and len(self.directions) == len(DIRECTIONS)

    def model_for(self, direction: Direction) -> ModelSettings:
        return getattr(self, direction) or self.model


def load_study(source: str | Path | None, *overrides: Overrides) -> Study:
    """Read a study file or a built-in example, and apply overrides to it.

    They are given as `{"model.components": 8}` or as `["model.components=8"]`. With no source they are the
    whole study, and its paths are relative to the current folder.
    """
    path = None if source is None else find_study(source)
    values = read_toml(path) if path else {}
    if "profile" in values:
        raise ProBotError(f"{source} has a [profile] table. Run it with `probot profile {source}`.")
    for changes in overrides:
        apply_overrides(values, changes)
    values = {"name": _default_name(path, values), **values, "folder": _folder(path, values)}
    try:
        return Study.parse(values)
    except ProBotError as error:
        raise ProBotError(f"In {source}:\n{error}" if path else str(error)) from None


def find_study(source: str | Path) -> Path:
    """Return the file that a path or an example's name stands for."""
    path = Path(source).expanduser()
    if path.is_file():
        return path.absolute()
    if str(source) in examples():
        return examples()[str(source)]
    if (path / "study.toml").is_file():
        return path.absolute() / "study.toml"
    known = [*examples(), *map(str, path.parent.glob("*.toml"))]
    raise ProBotError(f"{source} is neither a study file nor an example. {suggest(source, known)}")


def locate_table(folder: Path, name: str) -> Path:
    path = folder / Path(name).expanduser()
    if not path.is_file():
        from probot_lib.tables.read import TableReader

        TableReader(path)  # raises, and says what is there instead
    return path


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        hint = "" if path.suffix == ".toml" else " To learn from a table, use --table and --targets."
        raise ProBotError(f"{path} is not a TOML file in UTF-8: {error}.{hint}") from None


def _default_name(path: Path | None, values: dict[str, Any]) -> str:
    if path:
        return path.resolve().parent.name or "study" if path.stem == "study" else path.stem
    match values:
        case {"table": {"path": str(table)}}:
            return Path(table).name.split(".")[0] or "table"
    return "study"


def _folder(path: Path | None, values: dict[str, Any]) -> Path:
    return ((path.parent if path else Path.cwd()) / str(values.get("folder", "."))).resolve()
