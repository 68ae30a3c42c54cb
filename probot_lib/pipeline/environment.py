"""Prefect and MLflow report home unless the environment says otherwise, from their first import on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}


@contextmanager
def no_telemetry() -> Iterator[None]:
    """Switch telemetry off inside the block, and leave the environment as it was."""
    added = {name: value for name, value in NO_TELEMETRY.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
