"""Adapting a trained model to a new source from a few labelled rows, or to a new population from none."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch

from probot_lib.columns.matching import Array, Table
from probot_lib.errors import ProBotError
from probot_lib.predictive.prediction import Prediction
from probot_lib.shift.label_shift import LabelShift
from probot_lib.shift.linear_head import Labelled, LinearHead
from probot_lib.shift.unwarped import unwarped

if TYPE_CHECKING:
    from probot_lib.models.model import Model


def adapt(model: "Model", x: Table, y: Table, *, seed: int = 0) -> "Model":
    """See `Model.adapt`."""
    if not len(model.scalers.select(x)) and not len(model.target_map.values(y)):
        return model
    earlier = model.repairs[-1] if model.repairs else None
    if isinstance(earlier, LinearHead):
        model = replace(model, repairs=model.repairs[:-1])
    rows = _labelled(model, x, y, seed)
    rows = earlier.rows + rows if isinstance(earlier, LinearHead) else rows
    head = LinearHead.fit(rows, model.scalers.width, [target.scale for target in model.target_map.varying])
    counts = np.isfinite(rows.errors).sum(0)
    each = ", ".join(f"{t.name} {n:,}" for t, n in zip(model.target_map.varying, counts, strict=True))
    return model.with_repair(head, adaptation=f"Adapted to {len(rows.errors):,} rows (labels: {each}).")


def transport(model: "Model", x: Table, source: Table | Prediction, *, strength: float = 1.0) -> "Model":
    """See `Model.transport`."""
    if model.repairs and isinstance(model.repairs[-1], LabelShift):
        model = replace(model, repairs=model.repairs[:-1])
    shift = LabelShift.fit(model.predict(x), source, strength)
    return model.with_repair(shift, transport=shift.describe())


def _labelled(model: "Model", x: Table, y: Table, seed: int) -> Labelled:
    pred, targets = model.predict(x), model.target_map
    _check_ranges(model, pred.align(y)[:, targets.varies])
    truth = torch.tensor(pred.dequantise(y, seed)[:, targets.varies])
    stretched = np.column_stack([warp.stretch(truth[:, d]) for d, warp in enumerate(targets.warps)])
    usable = pred.answered & np.isfinite(stretched).any(1)
    if not usable.any():
        raise ProBotError(
            f"None of the {len(pred):,} rows has both a label and inputs that the model can answer. "
            "Fill in their gaps, and use the categories that it was trained on."
        )
    means, variances = pred[usable].map(lambda part: torch.stack(unwarped(part)[0].moments))
    features = torch.from_numpy(model.scalers.encode(x)[0][usable])
    return Labelled(
        model.network.frozen_points(features), means, np.sqrt(variances), stretched[usable] - means
    )


def _check_ranges(model: "Model", labels: Array) -> None:
    for target, values in zip(model.target_map.varying, labels.T, strict=True):
        beyond = (values < target.low) | (values > target.high) | np.isinf(values)
        if len(impossible := values[beyond | (target.log & (values <= 0))]):
            allowed = f"[{target.low:g}, {target.high:g}]" + " on a log scale" * target.log
            raise ProBotError(
                f"{len(impossible):,} labels of {target.name!r}, such as {impossible[0]:g}, lie outside the "
                f"model's range, {allowed}. Correct them, leave them empty, or train with a wider range."
            )
