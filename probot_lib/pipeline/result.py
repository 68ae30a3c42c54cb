"""What a run hands back, and the gate on its verdict."""

import math
from collections.abc import Mapping
from typing import Any

from probot_lib.errors import ProBotError
from probot_lib.pipeline.stage import Output
from probot_lib.pipeline.study import DIRECTIONS, Study

Result = dict[str, Any]
FAILING = ("miscalibrated", "too few rows")


class GateError(ProBotError):
    """The run is complete and recorded, but a model may not be used."""

    result: Result


def summarise(run_id: str, study: Study, outputs: Mapping[str, Output]) -> Result:
    findings = {name: report.read_json("findings.json") for name, report in reports(study, outputs).items()}
    models = {d: outputs.get(f"correct_{d}") or outputs[f"calibrate_{d}"] for d in study.directions}
    metrics = metrics_by_section(outputs)
    return {
        "run_id": run_id,
        "study": study.name,
        "report": str(outputs["page"]["report.html"].path),
        "stages": {name: "ran" if output.ran else "cached" for name, output in outputs.items()},
        "reasons": {name: output.reason for name, output in outputs.items() if output.ran},
        "models": {d: str(output["model.probot"].path) for d, output in models.items()},
        "mlflow_models": {d: f"runs:/{run_id}/{d}/model" for d in study.directions},
        "metrics": {d: {k: v if math.isfinite(v) else None for k, v in metrics[d].items()} for d in findings},
        "simulations": metrics.get("failures"),
        "verdicts": {
            d: {key: found[key] for key in ("status", "calibrated", "headline")}
            for d, found in findings.items()
        },
        "posterior": posterior_method(outputs["correct_inverse"]) if study.has_pair else None,
        "observed": _observed(outputs["observed"]) if study.observed else None,
    }


def reports(study: Study, outputs: Mapping[str, Output]) -> dict[str, Output]:
    """Return the stages that hold a verdict: one for each direction, and a corrected posterior's."""
    found: dict[str, Output] = {direction: outputs[f"report_{direction}"] for direction in study.directions}
    is_corrected = study.has_pair and outputs["posterior"].files
    return found | ({"posterior": outputs["posterior"]} if is_corrected else {})


def posterior_method(correction: Output) -> dict[str, Any]:
    chosen = correction.read_json("params.json")
    return {
        "method": "corrected" if chosen["correction_strength"] else "inverse",
        "strength": chosen["correction_strength"],
        "reason": chosen["correction_reason"],
        "pair": str(correction["pair.zip"].path),
    }


def _observed(output: Output) -> dict[str, Any]:
    return {
        "draws": str(output["draws.parquet"].path),
        "summary": str(output["summary.csv"].path),
        "warnings": output.read_json("findings.json")["warnings"],
        "posteriors": output.read_json("summary.json"),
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
    """A corrected posterior is judged in place of the inverse model, which only proposes for it."""
    verdicts = dict(result["verdicts"])
    if "posterior" in verdicts:
        del verdicts["inverse"]
    if failed := [f"{name}: {v['headline']}" for name, v in verdicts.items() if v["status"] in FAILING]:
        error = GateError("\n".join(["The calibration gate is closed.", *failed, f"See {result['report']}"]))
        error.result = result
        raise error
