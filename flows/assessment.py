"""The stages that a study's [calibration] and [diagnostics] tables add."""

from collections.abc import Iterator
from typing import Any

from probot_lib.errors import ProBotError, suggest
from probot_lib.pipeline.stage import STAGES, Stage
from probot_lib.pipeline.study import Direction, Study
from probot_lib.tasks.dataset import Dataset


def check_columns(study: Study, data: Dataset) -> None:
    """Refuse a wrong name before any training."""
    if data.rows is None:
        return
    sides = {"forward": (data.inputs, data.targets), "inverse": (data.targets, data.inputs)}
    inputs, targets = ([name for d in study.directions for name in sides[d][side]] for side in (0, 1))
    groups = [*inputs, *filter(None, [study.table and study.table.group])]
    for key, name in (("calibration", study.calibration.group), ("diagnostics", study.diagnostics.group)):
        if name is not None and name not in groups:
            raise ProBotError(
                f"{key}.group must be an input or the table's group, which {name!r} is not. "
                f"{suggest(name, groups)}"
            )
    for name in study.diagnostics.exceed.keys() - set(targets):
        raise ProBotError(f"diagnostics.exceed names {name!r}, which is no target. {suggest(name, targets)}")


def assessment_stages(
    study: Study, direction: Direction, tested: dict[str, Any], targets: list[str]
) -> Iterator[Stage]:
    """`tested` holds the final model and the test rows."""

    def stage(kind: str, **more: Any) -> Stage:
        return Stage(f"{kind}_{direction}", f"{STAGES}.assess:{kind}", tested | more)

    if study.diagnostics.scores or study.diagnostics.exceed:
        exceed = {name: limit for name, limit in study.diagnostics.exceed.items() if name in targets}
        yield stage("scores", exceed=exceed, seed=study.seed)
    if study.calibration.conformal:
        yield stage("conformal")
    if study.calibration.flags is not None:
        yield stage("novelty")
