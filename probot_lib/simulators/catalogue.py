"""The example studies that ship with ProBot."""

from pathlib import Path


def examples() -> dict[str, Path]:
    """Return each example's study file, by the name that `probot run` takes."""
    return {study.stem: study for study in sorted(Path(__file__).with_name("examples").glob("*.toml"))}
