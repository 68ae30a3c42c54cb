"""Wrap the final model as an MLflow model."""

from pathlib import Path

from probot_lib.pipeline.mlflow_model import save_mlflow_model


def package(folder: Path, model: Path) -> None:
    save_mlflow_model(model, folder / "model")
