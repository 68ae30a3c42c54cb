"""Open the MLflow store: the user's if `MLFLOW_TRACKING_URI` is set, or else SQLite in `mlruns/`."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from probot_lib.errors import ProBotError
from probot_lib.pipeline.environment import no_telemetry
from probot_lib.pipeline.workdir import Workdir
from probot_lib.system.locks import locked

with no_telemetry():
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param, Run, RunTag
    from mlflow.exceptions import MlflowException

__all__ = ["Metric", "MlflowClient", "Param", "Run", "RunTag"]  # import them from here, with telemetry off

# MLflow stores these as absolute paths.
_LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


def own_uri(workdir: Workdir) -> str:
    return f"sqlite:///{workdir.mlruns / 'mlflow.db'}"


def tracking_uri(workdir: Workdir) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or own_uri(workdir)


def open_tracker(workdir: Workdir) -> MlflowClient:
    """Return a client. The folder's own store is created first, or mended if the folder was moved."""
    uri = tracking_uri(workdir)
    if uri == own_uri(workdir):
        if odd := re.search(r"\?|%[0-9a-fA-F]{2}", uri):  # it would be read as another path
            raise ProBotError(
                f"MLflow cannot work in a path with {odd[0]!r}. Rename {workdir.root}, or give --workdir."
            )
        with locked(workdir.mlruns / ".lock"):
            database = workdir.mlruns / "mlflow.db"
            if not database.exists():
                _create(database, _artifacts(workdir))
            _follow_move(database, _artifacts(workdir))
    try:
        return MlflowClient(uri, registry_uri=uri)
    except MlflowException as error:
        raise ProBotError(f"MLflow cannot open its store. {error.message}") from None


def experiment_id(client: MlflowClient, workdir: Workdir, name: str) -> str:
    """Find or create an experiment, and bring it back if it was deleted."""
    with locked(workdir.mlruns / ".lock"):
        if found := client.get_experiment_by_name(name):
            if found.lifecycle_stage == "deleted":
                client.restore_experiment(found.experiment_id)
            return found.experiment_id
        own = client.tracking_uri == own_uri(workdir)
        location = _artifacts(workdir) + re.sub(r"[^A-Za-z0-9_-]", "_", name) if own else None
        kind = {"mlflow.experimentKind": "custom_model_development"}
        return client.create_experiment(name, location, kind)


def search_runs(client: MlflowClient, condition: str = "") -> Iterator[Run]:
    """Yield the runs of all experiments, newest first."""
    experiments, token = [experiment.experiment_id for experiment in client.search_experiments()], None
    while True:
        page = client.search_runs(experiments, condition, max_results=200, page_token=token)
        yield from page
        if not (token := page.token):
            return


def find_run(client: MlflowClient, start: str) -> Run:
    """Return the one run whose id starts like this."""
    found = []
    if re.fullmatch(r"[0-9a-f]{1,32}", start):
        found = list(search_runs(client, f"attributes.run_id LIKE '{start}%'"))
    if len(found) != 1:
        problem = f"{len(found)} runs have" if found else "No run has"
        raise ProBotError(f"{problem} an id that starts with {start!r}. `probot compare` lists recent runs.")
    return found[0]


def _artifacts(workdir: Workdir) -> str:
    return (workdir.mlruns / "artifacts").as_uri() + "/"


def _create(database: Path, artifacts: str) -> None:
    """Build the database under another name, since a migration that is cut short breaks it for good."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    for leftover in database.parent.glob(".new-*"):
        leftover.unlink()
    new = database.with_name(f".new-{os.urandom(4).hex()}.db")
    SqlAlchemyStore(f"sqlite:///{new}", artifacts).engine.dispose()
    new.rename(database)


def _follow_move(database: Path, artifacts: str) -> None:
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        locations = connection.execute("SELECT artifact_location FROM experiments").fetchall()
        homes = {match[0] for (path,) in locations if (match := re.match(r"file:.*/mlruns/artifacts/", path))}
        for old in homes - {artifacts}:
            for table, columns in _LOCATIONS.items():
                for column in columns:
                    connection.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE instr({column}, :old) = 1",
                        {"old": old, "new": artifacts},
                    )
