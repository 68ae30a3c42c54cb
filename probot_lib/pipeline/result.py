"""What a run hands back, and the gate on its verdict."""

import math
from collections.abc import Mapping
from typing import Any

from probot_lib.errors import ProBotError
from probot_lib.pipeline.stage import Output
from probot_lib.pipeline.study import DIRECTIONS, Study

Result = dict[str, Any]
_FAILING = ("miscalibrated", "too few rows")


class GateError(ProBotError):
    """The run is complete and recorded, but a model may not be used."""

    result: Result


def summarise(run_id: str, study: Study, outputs: Mapping[str, Output]) -> Result:
    findings = {d: outputs[f"report_{d}"].read_json("findings.json") for d in study.directions}
    metrics = metrics_by_section(outputs)
    return {
        "run_id": run_id,
        "study": study.name,
        "report": str(outputs["page"]["report.html"].path),
        "stages": {name: "ran" if output.ran else "cached" for name, output in outputs.items()},
        "reasons": {name: output.reason for name, output in outputs.items() if output.ran},
        "models": {d: str(outputs[f"calibrate_{d}"]["model.probot"].path) for d in study.directions},
        "mlflow_models": {d: f"runs:/{run_id}/{d}/model" for d in study.directions},
        "metrics": {d: {k: v if math.isfinite(v) else None for k, v in metrics[d].items()} for d in findings},
        "simulations": metrics.get("failures"),
        "verdicts": {
            d: {key: found[key] for key in ("status", "calibrated", "headline")}
            for d, found in findings.items()
        },
    }


def section_of(stage: str) -> str:
    """Return the heading under which a stage's results are logged: its direction, or else its name."""
    last = stage.rpartition("_")[2]
    return last if last in DIRECTIONS else stage


def metrics_by_section(outputs: Mapping[str, Output]) -> dict[str, dict[str, float]]:
    sections: dict[str, dict[str, float]] = {}
    for name, output in outputs.items():
        if "metrics.json" in output.files:
            sections.setdefault(section_of(name), {}).update(output.read_json("metrics.json"))
    return sections


def check_gate(result: Result) -> None:
    if failed := [f"{d}: {v['headline']}" for d, v in result["verdicts"].items() if v["status"] in _FAILING]:
        error = GateError("\n".join(["The calibration gate is closed.", *failed, f"See {result['report']}"]))
        error.result = result
        raise error
