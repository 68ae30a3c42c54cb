"""Where a project keeps its state."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class Workdir:
    """A folder with `data/` and `mlruns/`. Users' own files in `data/` are left alone."""

    root: Path

    @classmethod
    def at(cls, path: str | Path) -> Self:
        return cls(Path(path).expanduser().resolve())

    @property
    def stages(self) -> Path:
        return self.root / "data" / "stages"

    @property
    def prefect(self) -> Path:
        """The database, log and locks of the folder's own Prefect server."""
        return self.root / "data" / "prefect"

    @property
    def prefect_db(self) -> Path:
        return self.prefect / "prefect.db"

    @property
    def live(self) -> Path:
        """One folder for each run in progress."""
        return self.stages / ".live"

    @property
    def in_use(self) -> Path:
        """The lock that runs share, and that pruning the cache needs for itself."""
        return self.stages / ".locks" / "in-use"

    @property
    def latest(self) -> Path:
        """For each study, the stages that its latest run used."""
        return self.stages / ".latest"

    @property
    def mlruns(self) -> Path:
        return self.root / "mlruns"
