"""`probot ui`."""

import signal
import sys
from contextlib import suppress
from typing import Annotated

from cyclopts import Parameter, validators

from probot_lib.cli.options import HERE, JsonOption, WorkdirOption
from probot_lib.cli.output import print_json
from probot_lib.cli.session import PREFECT_PORT, session
from probot_lib.pipeline.mlflow_page import mlflow_page
from probot_lib.pipeline.workdir import Workdir

Port = Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))]


def ui(
    *,
    mlflow_port: Port = 5000,
    prefect_port: Port = PREFECT_PORT,
    workdir: WorkdirOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Serve the MLflow and Prefect pages on this machine, until Ctrl-C.

    Args:
        mlflow_port: If it is taken, a free one is used.
        prefect_port: Likewise. If a run has already started the server, that one is used.
    """
    place, stdout = Workdir.at(workdir), sys.stdout
    with suppress(KeyboardInterrupt), session(place, prefect_port) as server:
        from probot_lib.pipeline.tracker import tracking_uri

        with mlflow_page(place, tracking_uri(place), mlflow_port) as mlflow:
            sys.stdout = stdout
            if as_json:
                print_json({"mlflow": mlflow, "prefect": server.page})
            else:
                print(f"MLflow   {mlflow}{_latest_runs(place)}\nPrefect  {server.page}\nCtrl-C stops both.")
            stdout.flush()
            signal.pause()


def _latest_runs(workdir: Workdir) -> str:
    """Lead straight to the runs of the latest study, since MLflow opens on its pages for language models."""
    from probot_lib.pipeline.tracker import open_tracker, search_runs

    latest = next(search_runs(open_tracker(workdir)), None)
    return f"/#/experiments/{latest.info.experiment_id}/runs?workflowType=machine_learning" if latest else ""
