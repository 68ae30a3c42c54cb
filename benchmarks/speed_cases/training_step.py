"""The rate of a training step, against that of the machine's float32 matrix product."""

from concurrent.futures import ThreadPoolExecutor

import torch

from probot_lib.losses.objective import choose_loss
from probot_lib.models.heads import build_head
from probot_lib.settings import ModelSettings
from probot_lib.training.checkpoint import Checkpoint
from probot_lib.training.defaults import density_plans
from probot_lib.training.examples import Examples
from probot_lib.training.hardware import one_quick_thread
from probot_lib.training.loop import Loop
from speed_cases.case import Race, case
from speed_cases.inputs import problem

_SIDE, _BATCH, _TARGETS = 512, 1024, 9
_PRODUCTS = "as many operations in square products"


@case("training steps: ProBot's network, one core", _PRODUCTS, limits={"ratio": 2}, cores=1)
@case("training steps: ProBot's network, a fit on each of two cores", _PRODUCTS, limits={"ratio": 2}, cores=2)
def steps(cores: int, rows: int = 50 * _BATCH) -> Race:
    """Each weight and row counts as 6 operations. Shuffling and batching are timed; validation is not."""
    x, y = (torch.tensor(table.to_numpy()).float().contiguous() for table in problem(rows, _TARGETS))
    settings = ModelSettings(preset="probot", epochs=20)
    (plan,) = density_plans(settings, rows, x.shape[1], torch.ones(_TARGETS), noise_free=False)
    heads = [build_head(x.shape[1], _TARGETS, plan.settings, [torch.Generator()]) for _ in range(cores)]
    loss, square = choose_loss(plan.settings, torch.zeros(_TARGETS)), torch.ones(_SIDE, _SIDE)
    operations = cores * 6 * sum(layer.numel() for layer in heads[0].parameters()) * _BATCH * plan.steps

    @one_quick_thread()
    def train(head: torch.nn.Module) -> None:
        Loop(head, loss, plan, Examples(x, y, None), None, 0).run(Checkpoint(None, x.device), print)

    def train_all() -> None:
        with ThreadPoolExecutor(cores) as pool:
            list(pool.map(train, heads))

    def multiply() -> None:
        torch.set_num_threads(cores)
        for _ in range(round(operations / (2 * _SIDE**3))):
            square @ square

    return train_all, multiply
