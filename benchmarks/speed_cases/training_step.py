"""The rate of a training step, against that of the machine's float32 matrix product."""

import torch

import probot_lib as pb
from speed_cases.case import Race, case
from speed_cases.inputs import problem

_SIDE = 512


@case(
    "training steps: the original network, batch 1,024",
    "as many operations in one product",
    limits={"ratio": 2},
)
def steps(rows: int = 50_000, epochs: int = 20) -> Race:
    """Each weight and row counts as 6 operations. The time is that of the whole fit."""
    (x, y), square, models = problem(rows, targets=9), torch.ones(_SIDE, _SIDE), []

    def multiply() -> None:
        torch.set_num_threads(1)
        weights = sum(layer.numel() for layer in models[0].network.parameters())
        for _ in range(round(6 * weights * 1024 * models[0].settings.steps / (2 * _SIDE**3))):
            square @ square

    return lambda: models.append(pb.fit(x, y, preset="probot", epochs=epochs)), multiply
