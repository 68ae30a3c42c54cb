"""Work that no implementation could leave out."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import pandas as pd
import torch

PRODUCTS = "its matrix products"
_ROWS_AT_ONCE = 1024


def products(network: torch.nn.Module, rows: float) -> None:
    """Multiply each layer of every member by this many rows, and do nothing else."""
    layers = [layer.detach() for layer in network.parameters() if layer.ndim == 3]
    inputs = [torch.ones(len(layer), layer.shape[2], min(int(rows), _ROWS_AT_ONCE)) for layer in layers]
    for _ in range(max(1, round(rows / _ROWS_AT_ONCE))):
        for layer, values in zip(layers, inputs, strict=True):
            torch.bmm(layer, values)


def training_products(model: Any) -> None:
    """Those of the epochs that the final network trained for: one pass forward, and two back."""
    settings, history = model.settings, model.history
    epochs = history.loc[history["phase"].isin(["density", "refit"]), "epoch"].nunique()
    products(model.network, 3 * settings.batch_size * settings.steps * epochs / settings.epochs)


def copy_table(path: Path) -> None:
    pd.read_parquet(path).to_parquet("copy.parquet")


def python(code: str) -> None:
    subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.DEVNULL)
