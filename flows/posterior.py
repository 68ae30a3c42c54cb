"""The stages that use both directions: the correction, its test, and the posterior of observed data."""

from collections.abc import Iterator

from probot_lib.pipeline.observed import ObservedSettings
from probot_lib.pipeline.stage import STAGES, File, Stage
from probot_lib.pipeline.study import Study, locate_table
from probot_lib.tasks.dataset import Dataset
from probot_lib.tasks.stage import Link

_PAIR = Link("correct_inverse", "pair.zip")


def pair_stages(study: Study, data: Dataset) -> Iterator[Stage]:
    """Yield them in order. They follow both directions' `calibrate`."""
    models = {
        direction: Link(f"calibrate_{direction}", "model.probot") for direction in ("forward", "inverse")
    }
    held_out = [Link("split", f"{part}.parquet") for part in ("calibration", "validation")]
    seed = {"seed": study.seed}
    arguments = {**models, "rows": held_out, "prior": study.prior}
    yield Stage("correct_inverse", f"{STAGES}.correct:correct", arguments | seed)
    yield Stage(
        "package_inverse", f"{STAGES}.package:package", {"model": Link("correct_inverse", "model.probot")}
    )
    chosen, count = Link("correct_inverse", "params.json"), study.diagnostics.posterior_rows
    arguments = {"pair": _PAIR, "chosen": chosen, "rows": data.test, "count": count}
    yield Stage("posterior", f"{STAGES}.posterior:posterior", arguments | seed)
    if study.observed:
        yield from _observed_stages(study, study.observed, data)


def _observed_stages(study: Study, observed: ObservedSettings, data: Dataset) -> Iterator[Stage]:
    file = None if observed.path is None else File.of(locate_table(study.folder, observed.path))
    arguments = {
        "source": file or observed.values,
        "suffixes": file.suffixes if file else "",
        "outputs": data.targets,
    }
    yield Stage("load_observed", f"{STAGES}.load_observed:load_observed", arguments, inline=True)
    how = {
        "prior": observed.prior and study.prior | observed.prior,
        "together": observed.together,
        "draws": observed.draws,
        "seed": study.seed,
    }
    rows = Link("load_observed", "observed.parquet")
    yield Stage("observed", f"{STAGES}.observed:observed", {"pair": _PAIR, "rows": rows} | how)
