"""Record a run in MLflow. All comes from the stages' files, so a cached run is as complete as the first."""

import csv
import json
import math
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from probot_lib.errors import ProBotError
from probot_lib.pipeline.facts import as_text
from probot_lib.pipeline.live import LIVE_TAG, Live
from probot_lib.pipeline.record import RECORD, Record
from probot_lib.pipeline.result import metrics_by_section, section_of
from probot_lib.pipeline.stage import Output
from probot_lib.pipeline.study import DIRECTIONS
from probot_lib.pipeline.tracker import (
    Metric,
    MlflowClient,
    Param,
    RunTag,
    experiment_id,
    find_run,
    open_tracker,
)
from probot_lib.pipeline.workdir import Workdir
from probot_lib.pipeline.workers import Stopped

CHOSEN = "chosen."
_SECONDS_BETWEEN_CURVES = 1.0
_LONGEST_VALUE = 5000
_NOT_CURVES = {"phase", "member", "epoch", "epochs"}
_NOT_ARTIFACTS = {"metrics.json", "params.json", "about.json", "uncalibrated.probot"}
_KEPT_TABLES = {"failures.parquet", "draws.parquet"}

Point = tuple[str, int]  # a metric's name and step


class TrackedRun:
    def __init__(self, client: MlflowClient, run_id: str) -> None:
        self.client, self.id = client, run_id
        self._waiting: dict[Point, float] = {}
        self._sent: set[Point] = set()
        self._last_sent = 0.0
        # MLflow plots against time by default, and cached epochs have none: they are set a millisecond apart.
        self._started = int(time.time() * 1000)

    def follow(self, stage: str, news: list[dict[str, Any]]) -> None:
        """Log training curves as they grow, in batches."""
        self._waiting |= _curves(stage, [item["history"] for item in news if "history" in item])
        if self._waiting and time.monotonic() - self._last_sent > _SECONDS_BETWEEN_CURVES:
            # A tracking server's hiccup must not end the training; `publish` retries.
            with suppress(Exception):
                self.log(points=self._waiting)
                self._waiting = {}
            self._last_sent = time.monotonic()

    def publish(self, outputs: Mapping[str, Output], verdicts: Mapping[str, str], record: Record) -> None:
        self.publish_stages(outputs)
        self.log(tags=verdicts)
        self.client.log_text(self.id, json.dumps(record, indent=1), RECORD)

    def publish_stages(self, outputs: Mapping[str, Output]) -> None:
        """Log the stages' metrics, curves, choices, files and origins."""
        points: dict[Point, float] = {}
        chosen: dict[str, str] = {}
        for section, metrics in metrics_by_section(outputs).items():
            points |= {(f"{section}/{name}", 0): value for name, value in metrics.items()}
        for name, output in outputs.items():
            points |= _curves(name, _history(output))
            chosen |= {f"{CHOSEN}{section_of(name)}.{k}": as_text(v) for k, v in _params(output).items()}
        self._upload(outputs.values())
        tags = {f"stage.{name}": _provenance(output) for name, output in outputs.items()}
        self.log(points=points, params=chosen, tags=tags)

    def log(
        self,
        *,
        points: Mapping[Point, float] | None = None,
        params: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        new = {
            point: v for point, v in (points or {}).items() if point not in self._sent and math.isfinite(v)
        }
        self.client.log_batch(
            self.id,
            [Metric(name, value, self._started + step, step) for (name, step), value in new.items()],
            [Param(name, value[:_LONGEST_VALUE]) for name, value in (params or {}).items()],
            [RunTag(name, value[:_LONGEST_VALUE]) for name, value in (tags or {}).items()],
        )
        self._sent |= new.keys()

    def _upload(self, outputs: Iterable[Output]) -> None:
        with TemporaryDirectory() as folder:
            for output in outputs:
                for file in filter(_is_artifact, output.files):
                    link = Path(folder, _artifact_name(output.name, file))
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.unlink(missing_ok=True)  # a later stage's file replaces an earlier one's
                    link.symlink_to(output[file].path)
            self.client.log_artifacts(self.id, folder)


@contextmanager
def tracked_run(workdir: Workdir, live: Live, study: str, tags: Mapping[str, str]) -> Iterator[TrackedRun]:
    """Open an MLflow run, and close it with the status that the block earns."""
    client = open_tracker(workdir)
    experiment = experiment_id(client, workdir, study)
    mark = live.mark_open()
    run_id = client.create_run(
        experiment, tags={LIVE_TAG: live.folder.name, "study": study, **tags}
    ).info.run_id
    run, status = TrackedRun(client, run_id), "KILLED"
    try:
        yield run
        status = "FINISHED"
    except Stopped:
        raise
    except Exception as error:
        status = "FAILED"
        with suppress(Exception):  # the first error is the one to report
            run.log(tags={"error": str(error)})
        raise
    finally:
        client.set_terminated(run_id, status)
        mark.unlink()


def read_record(workdir: Workdir, start: str) -> tuple[str, Record]:
    """Return the full id and the record of the run whose id starts like this."""
    client = open_tracker(workdir)
    run_id = find_run(client, start).info.run_id
    if RECORD not in [artifact.path for artifact in client.list_artifacts(run_id)]:
        raise ProBotError(
            f"Run {run_id} has no {RECORD}: it did not finish, or it is a sweep. Name a finished run or "
            "a point of the sweep; `probot compare` lists them."
        )
    with TemporaryDirectory() as folder:
        return run_id, json.loads(Path(client.download_artifacts(run_id, RECORD, folder)).read_bytes())


def _is_artifact(file: str) -> bool:
    return file not in _NOT_ARTIFACTS and (not file.endswith(".parquet") or file in _KEPT_TABLES)


def _artifact_name(stage: str, file: str) -> str:
    section = section_of(stage)
    if section in DIRECTIONS and file.endswith(".png"):
        return f"{section}_{file}"  # MLflow's comparison of runs shows only files at the top
    return file if stage == "page" else f"{section}/{file}"


def _history(output: Output) -> list[dict[str, str]]:
    if "history.csv" not in output.files:
        return []
    return list(csv.DictReader(output["history.csv"].path.read_text().splitlines()))


def _params(output: Output) -> dict[str, Any]:
    return output.read_json("params.json") if "params.json" in output.files else {}


def _curves(stage: str, history: Iterable[Mapping[str, Any]]) -> dict[Point, float]:
    """Name curves `train_forward/loss`; a phase with another loss, and each further member, gets its own."""
    points = {}
    for row in history:
        phase = "" if row["phase"] == "density" else f"{row['phase']}_phase_"
        member = "" if int(row["member"]) <= 1 else f"_member_{row['member']}"
        for name, value in row.items():
            if name not in _NOT_CURVES and value not in ("", None):
                own = phase if "loss" in name else ""
                points[f"{stage}{member}/{own}{name}", int(row["epoch"])] = float(value)
    return points


def _provenance(output: Output) -> str:
    how = f"ran ({output.reason})" if output.ran else f"cached (made by run {output.made_by})"
    return f"{how}, key {output.key}"
