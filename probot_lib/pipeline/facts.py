"""What the report says about a run besides its scores: what was used, what was left out, and why."""

import json
import re
from collections.abc import Mapping
from typing import Any

from probot_lib.pipeline.gate import advice
from probot_lib.pipeline.result import posterior_method, verdicts
from probot_lib.pipeline.stage import Output
from probot_lib.pipeline.study import Study


def facts(study: Study, outputs: Mapping[str, Output]) -> dict[str, Any]:
    """Return the report's sections. A stage adds to them with the same keys in an `about.json`."""
    about = {name: out.read_json("about.json") for name, out in outputs.items() if "about.json" in out.files}

    def gathered(key: str) -> dict[str, Any]:
        return {
            _where(study, stage) + k: v for stage, told in about.items() for k, v in told.get(key, {}).items()
        }

    split = outputs["split"].read_json("metrics.json")
    rows = {name.removesuffix("_rows").capitalize(): count for name, count in split.items()}
    return {
        "What to try": advice(verdicts(study, outputs)),
        "Which method gives the posterior": _method(outputs["correct_inverse"]) if study.has_pair else "",
        **(_failures(outputs["failures"]) if study.simulator else {}),
        "Rows": ({"In the table": about["load"]["rows"]} if study.table else {}) | rows,
        "Rows left out": gathered("rows_left_out"),
        "Columns left out": gathered("columns_left_out"),
        "Notes": [
            _where(study, stage) + note for stage, told in about.items() for note in told.get("notes", ())
        ]
        + _table_notes(study),
        "Settings": {"seed": study.seed} | settings_of(study, only_given=True),
    }


def settings_of(study: Study, *, only_given: bool = False) -> dict[str, str]:
    """Every setting that bears on the result, by a dotted name that MLflow accepts."""
    return _flat(study.model_dump(exclude={"name", "folder", "compute"}, exclude_defaults=only_given))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _flat(values: Mapping[str, Any]) -> dict[str, str]:
    flat: dict[str, str] = {}
    for table, content in values.items():
        if not isinstance(content, dict):
            flat |= {} if content is None else {table: as_text(content)}
            continue
        for number, (key, value) in enumerate(content.items(), 1):
            if not re.fullmatch(r"\w{1,100}", key):  # only the prior has keys of the user's
                key, value = f"parameter {number}", {key: value}
            flat[f"{table}.{key}"] = "unset" if value is None else as_text(value)
    return flat


def _where(study: Study, stage: str) -> str:
    direction = stage.rpartition("_")[2]
    return (
        f"{direction.capitalize()}: " if direction in study.directions and len(study.directions) > 1 else ""
    )


def _method(correction: Output) -> str:
    chosen = posterior_method(correction)
    if not chosen["strength"]:
        return f"The inverse model alone, so its verdict is that of the posterior: {chosen['reason']}."
    return (
        f"The inverse model, corrected by the forward one at strength {chosen['strength']}: "
        f"{chosen['reason']}. The verdict “posterior” is on that, and holds for pair.zip. The verdict "
        "“inverse” holds for the inverse model's own file, and for its MLflow model."
    )


def _failures(summary: Output) -> dict[str, Any]:
    failures = summary.read_json("failures.json")
    if not failures["failed"]:
        return {}
    told = f"{failures['failed']:,} of {failures['calls']:,} simulated rows failed and are left out."
    return {
        "Simulator failures": told,
        "How it fails": failures["kinds"],
        "Where it fails": failures["regions"],
    }


def _table_notes(study: Study) -> list[str]:
    group, weights = (study.table.group, study.table.weights) if study.table else (None, None)
    notes = [
        group and f"Rows with the same {group!r} are on the same side of every split.",
        weights and f"Fitting weighs rows by {weights!r}. The scores above count each test row once.",
    ]
    return list(filter(None, notes))
