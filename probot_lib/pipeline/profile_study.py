"""What `probot profile` is asked for, by its options or by the [profile] table of a study file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from probot_lib.errors import ProBotError
from probot_lib.pipeline.study import Names, locate_table, read_toml
from probot_lib.profiles.settings import MAX_PREDICTIONS, MAX_PROFILES, ProfileSettings
from probot_lib.settings import NonNegative, Settings


class Asked(Settings):
    """The depths and the interval of the table of predictions."""

    at: Annotated[list[NonNegative], Field(min_length=1, max_length=MAX_PREDICTIONS)] | None = None
    level: Annotated[float, Field(gt=0, lt=1)] = 0.9


class ProfileStudy(ProfileSettings, Asked):
    """A table, its columns and the settings of the fit.

    Attributes:
        refits: How many depths to leave out in turn, to test the intervals. By default as many as hold
            1,000 measurements between them.
    """

    table: Path
    depth: Names
    value: str
    id: str | None = None
    refits: Annotated[int, Field(ge=0, le=MAX_PROFILES)] | None = None

    @property
    def name(self) -> str:
        return f"{self.table.name.split('.')[0]} {self.value} profiles"[:200]

    @property
    def fit(self) -> ProfileSettings:
        return ProfileSettings(**self.model_dump(include=set(ProfileSettings.model_fields)))


def load_profile_study(source: str | Path, settings: Mapping[str, Any]) -> ProfileStudy:
    """From a table or a study file, with `settings` on top. A file's paths are relative to it."""
    path = Path(source).expanduser().absolute()
    values = {**(_from_file(path) if path.suffix.lower() == ".toml" else {"table": path}), **settings}
    if missing := [key for key in ("table", "depth", "value") if key not in values]:
        raise ProBotError(
            f"The {missing[0]} is not named. Give `probot profile TABLE --depth COLUMN --value COLUMN`, or "
            "table, depth and value under [profile] in a study file."
        )
    return ProfileStudy.parse(values | {"table": locate_table(path.parent, str(values["table"]))})


def _from_file(path: Path) -> dict[str, Any]:
    match read_toml(path):
        case {"profile": dict(values), **others} if not others:
            return values
    raise ProBotError(
        f"{path} must hold a [profile] table and nothing else. Other studies go to `probot run`."
    )
