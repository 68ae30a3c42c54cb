"""Prefect flows: the wiring of stages."""

from probot_lib.pipeline.environment import no_telemetry

with no_telemetry():
    import prefect  # noqa: F401
