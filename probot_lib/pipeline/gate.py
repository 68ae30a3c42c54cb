"""Which verdicts fail, what to do about them, and the gate that they close."""

from probot_lib.errors import ProBotError
from probot_lib.pipeline.result import Result, Verdicts

_REMEDIES = {
    "miscalibrated": "A model that is biased, too wide or too narrow may be repaired by the setting "
    "calibration.method=global. One of the wrong shape may need more model.components. More rows help both.",
    "too few rows": "A verdict needs 50 test rows. Bring more rows, or raise table.test or simulator.n_test.",
}
FAILING = tuple(_REMEDIES)


class GateError(ProBotError):
    """The run is complete and recorded, but a model may not be used."""

    result: Result


def check_gate(result: Result) -> None:
    if failed := [f"{name}: {v['headline']}" for name, v in failing(_gated(result["verdicts"])).items()]:
        error = GateError("\n".join(["The calibration gate is closed.", *failed, f"See {result['report']}"]))
        error.result = result
        raise error


def failing(judged: Verdicts) -> Verdicts:
    return {name: verdict for name, verdict in judged.items() if verdict["status"] in FAILING}


def advice(judged: Verdicts) -> list[str]:
    """Say what to do about the verdicts that fail."""
    statuses = {verdict["status"] for verdict in _gated(judged).values()}
    told = [remedy for status, remedy in _REMEDIES.items() if status in statuses]
    if "inverse" in failing(judged) and "posterior" in judged and "posterior" not in failing(judged):
        told.append("The inverse model fails by itself, so predict with the pair, whose posterior passes.")
    return told


def _gated(judged: Verdicts) -> Verdicts:
    """A corrected posterior is judged in place of the inverse model, which only proposes for it."""
    return {
        name: verdict for name, verdict in judged.items() if name != "inverse" or "posterior" not in judged
    }
