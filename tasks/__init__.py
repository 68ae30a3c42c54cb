"""Prefect tasks: thin wrappers around stages."""

from probot_lib.pipeline.environment import no_telemetry

with no_telemetry():
    import prefect  # noqa: F401
