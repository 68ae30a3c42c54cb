"""The verdict in plain words."""

from collections.abc import Iterator, Mapping, Sequence

from probot_lib.diagnostics.faults import WRONG_SHAPE, Fault
from probot_lib.diagnostics.gain import Gain
from probot_lib.diagnostics.verdict import MIN_ROWS, TOLERANCE, Verdict
from probot_lib.errors import listing
from probot_lib.scores.uniformity import TAIL, Uniformity

_NAMED = 3  # targets that get a sentence of their own
_COARSE = 0.1  # a resolution from which the headline warns of few rows


def headline(verdict: Verdict, gains: Sequence[Gain], *, locally_off: bool = False) -> str:
    """Sum up in one line, which never praises a model that is no better than ignoring its inputs."""
    useless = bool(gains) and not any(gain.informative for gain in gains)
    if verdict.status == "too few rows":
        return "Too few rows to tell"
    if verdict.status == "calibrated":
        if useless:
            return "Uninformative: no clear gain over ignoring the inputs"
        if locally_off:
            return "Calibrated overall, but not in every region"
        return "No fault found, but on few rows" if verdict.resolution > _COARSE else "Calibrated"
    slight = (
        "Slightly off overall, and more in some regions"
        if locally_off
        else "Slightly off, too little to matter"
    )
    opening = "Miscalibrated" if verdict.status == "miscalibrated" else slight
    ending = "; no clear gain over ignoring the inputs" if useless else ""
    return f"{opening}: {_main_fault(verdict)}{ending}"


def explain(verdict: Verdict, gains: Sequence[Gain]) -> list[str]:
    """Give the evidence for the headline, a sentence for each finding."""
    sentences = [_overall(verdict), *_target_faults(verdict), *_joint_faults(verdict)]
    scarce = [name for name, test in verdict.targets.items() if result(verdict, test) == "too few rows"]
    if scarce and verdict.status != "too few rows":
        sentences.append(f"Too few rows to tell for {listing(scarce)}.")
    return [*sentences, *_gains(gains)]


def result(verdict: Verdict, test: Uniformity, fault: Fault | None = None) -> str:
    """Sum up one row of the KS table in a word or two."""
    if not verdict.fails(test):
        return "passes" if test.rows >= MIN_ROWS else "too few rows"
    kind = ", ".join(fault.kinds) if fault else "off"
    return kind if test.coverage_error >= TOLERANCE else f"slightly {kind.replace(WRONG_SHAPE, 'off')}"


def change(metrics: Mapping[str, float]) -> str:
    return (
        "Recalibration took the 90% coverage of these rows from {coverage_before:.1%} to {coverage:.1%}, and "
        "the worst PIT KS distance from {pit_ks_max_before:.3f} to {pit_ks_max:.3f}."
    ).format(**metrics)


def _failed_targets(verdict: Verdict) -> list[str]:
    failed = [name for name, test in verdict.targets.items() if verdict.fails(test)]
    return sorted(failed, key=lambda name: -verdict.targets[name].coverage_error)


def _main_fault(verdict: Verdict) -> str:
    failed = _failed_targets(verdict)
    # A slight fault in one target must not take the headline from a joint fault that matters.
    if failed and verdict.targets[failed[0]].coverage_error >= min(TOLERANCE, verdict.coverage_error / 2):
        others = f" ({len(failed):,} of {len(verdict.targets):,} targets fail)" if len(failed) > 1 else ""
        return f"{failed[0]} is {verdict.faults[failed[0]]}{others}"
    if verdict.dependence and verdict.fails(verdict.dependence):
        return "the correlation of {} and {} is wrong".format(*verdict.dependence.pair)
    return f"joint regions are off by up to {_points(verdict.coverage_error)}"


def _overall(verdict: Verdict) -> str:
    if verdict.status == "too few rows":
        return f"No test fails, but a verdict needs at least {MIN_ROWS} truths of a target."
    if verdict.status == "calibrated":
        return (
            f"No test finds a fault in {verdict.rows:,} rows (p = {verdict.p_value:.2f} over all tests). "
            f"A coverage error under about {_points(verdict.resolution)} could go unnoticed."
        )
    p_value = "p < 0.001" if verdict.p_value < 0.001 else f"p = {verdict.p_value:.3f}"
    weight = "enough" if verdict.status == "miscalibrated" else "too little"
    return (
        f"The fault is detectable in {verdict.rows:,} rows ({p_value} over all tests). Coverage is off by up "
        f"to {_points(verdict.coverage_error)}, {weight} to matter (the line is {_points(TOLERANCE)})."
    )


def _target_faults(verdict: Verdict) -> Iterator[str]:
    failed = _failed_targets(verdict)
    for name in failed[:_NAMED]:
        yield f"{name} is {verdict.faults[name]}: {_coverage(verdict.targets[name])}."
    if len(failed) > _NAMED:
        yield f"Also off: {listing(failed[_NAMED:])}."


def _joint_faults(verdict: Verdict) -> Iterator[str]:
    # A bias moves the signs too, so it would be blamed on the correlation.
    biased = {name for name in _failed_targets(verdict) if "biased" in verdict.faults[name].kinds}
    if (test := verdict.dependence) and verdict.fails(test) and not biased.issuperset(test.pair):
        yield (
            f"The errors of {test.pair[0]} and {test.pair[1]} have the same sign in {test.observed:.0%} of "
            f"rows, where the model expects {test.expected:.0%}: it has their correlation wrong."
        )
    for name, tarp in verdict.tarps.items():
        if verdict.fails(tarp):
            yield f"TARP by {name} fails: its coverage is off by up to {_points(tarp.coverage_error)}."


def _coverage(test: Uniformity) -> str:
    heavy_tails = 1 - test.tail_coverage > 2 * TAIL
    tails = f", its 99% intervals {test.tail_coverage:.1%}" if heavy_tails else ""
    core = f"its 50% intervals {test.core_coverage:.1%}"
    return f"its 90% intervals hold {test.coverage:.1%} of the truths{tails} and {core}"


def _gains(gains: Sequence[Gain]) -> Iterator[str]:
    """The NLL gain, and the CRPS gain if that leaves a doubt: a few bad rows can sink the NLL."""
    for gain in gains:
        if gain.score == "nll":
            yield f"The NLL gain over a no-input baseline is {gain.mean:,.2f} ± {gain.error:,.2f} nats a row."
        else:
            yield f"The CRPS gain over a no-input baseline is {gain.mean:.1%} ± {gain.error:.1%}."
        if gain.informative:
            return
    if gains:
        yield "So nothing shows that the model gains from its inputs."


def _points(share: float) -> str:
    return f"{100 * share:.1f} points"
