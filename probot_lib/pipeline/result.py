"""What a run hands back."""

import math
from collections.abc import Mapping
from typing import Any

from probot_lib.pipeline.stage import Output
from probot_lib.pipeline.study import DIRECTIONS, Study

Result = dict[str, Any]
Verdicts = dict[str, dict[str, Any]]


def summarise(run_id: str, study: Study, outputs: Mapping[str, Output]) -> Result:
    judged = verdicts(study, outputs)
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
        "metrics": {d: {k: v if math.isfinite(v) else None for k, v in metrics[d].items()} for d in judged},
        "simulations": metrics.get("failures"),
        "verdicts": judged,
        "posterior": posterior_method(outputs["correct_inverse"]) if study.has_pair else None,
        "observed": _observed(outputs["observed"]) if study.observed else None,
    }


def reports(study: Study, outputs: Mapping[str, Output]) -> dict[str, Output]:
    """Return the stages that hold a verdict: one for each direction, and a corrected posterior's."""
    found: dict[str, Output] = {direction: outputs[f"report_{direction}"] for direction in study.directions}
    is_corrected = study.has_pair and outputs["posterior"].files
    return found | ({"posterior": outputs["posterior"]} if is_corrected else {})


def verdicts(study: Study, outputs: Mapping[str, Output]) -> Verdicts:
    findings = {name: report.read_json("findings.json") for name, report in reports(study, outputs).items()}
    return {
        name: {key: found[key] for key in ("status", "calibrated", "headline")}
        for name, found in findings.items()
    }


def posterior_method(correction: Output) -> dict[str, Any]:
    chosen = correction.read_json("params.json")
    return {
        "method": "corrected" if chosen["correction_strength"] else "inverse",
        "strength": chosen["correction_strength"],
        "reason": chosen["correction_reason"],
        "pair": str(correction["pair.zip"].path),
    }


def _observed(output: Output) -> dict[str, Any]:
    findings = output.read_json("findings.json")
    return {
        "draws": str(output["draws.parquet"].path),
        "summary": str(output["summary.csv"].path),
        "plots": [str(output[f"{name}.png"].path) for name in findings["plots"]],
        "warnings": findings["warnings"],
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
