"""When to stop calling a simulator that does not work."""

from collections import Counter
from collections.abc import Iterable, Sequence

from probot_lib.errors import ProBotError
from probot_lib.simulators.calls import Call, Failure, Outcome


class Patience:
    """Watches outcomes, and raises at a streak of failures that bad luck cannot explain.

    The streak is counted in the order of the calls and not of their answers, since failures often answer
    first. Its limit is `give_up_after` at the start, and later the number of calls in which that many
    successes were to be expected, which catches a licence server or a disk that goes away midway.
    """

    def __init__(self, calls: Sequence[Call], give_up_after: int, earlier: Iterable[Outcome]) -> None:
        self._position = {call: position for position, call in enumerate(calls)}
        self._give_up_after = give_up_after
        self._failed: set[int] = set()
        self._successes: list[Outcome] = []
        self._calls = self._calls_at_last_success = 0
        for outcome in earlier:
            self._count(outcome)

    @property
    def has_seen_success(self) -> bool:
        return bool(self._successes)

    def watch(self, outcome: Outcome) -> None:
        self._count(outcome)
        if not outcome.failure:
            if len(self._successes) == self._give_up_after:
                usual_outcome(self._successes)
            return
        position = self._position[outcome.call]
        self._failed.add(position)
        if outcome.failure == Failure.WRONG_SHAPE and not self._successes:
            raise ProBotError(f"The simulator {explain(outcome)}")
        limit = self._limit(outcome)
        if all(position - back in self._failed for back in range(limit)):
            raise ProBotError(
                f"The simulator failed {limit} calls in a row. The last one {explain(outcome)}\n"
                + _remedy(outcome)
            )

    def _limit(self, failed: Outcome) -> int:
        if self._successes:
            return self._give_up_after * (self._calls_at_last_success + 1) // (len(self._successes) + 1)
        # Timeouts are slow to come, and a few in a row already say that the limit is too tight.
        return (
            max(1, self._give_up_after // 5) if failed.failure == Failure.TIMED_OUT else self._give_up_after
        )

    def _count(self, outcome: Outcome) -> None:
        self._calls += 1
        if not outcome.failure:
            self._successes.append(outcome)
            self._calls_at_last_success = self._calls


def usual_outcome(outcomes: Sequence[Outcome]) -> Outcome:
    """Return the first outcome with the outputs that most calls give, or refuse if there are no such."""
    successes = [outcome for outcome in outcomes if not outcome.failure]
    if not successes:
        raise ProBotError(f"No call of the simulator worked. The first one {explain(outcomes[0])}")
    [(layout, count)] = Counter(outcome.layout for outcome in successes).most_common(1)
    usual = next(outcome for outcome in successes if outcome.layout == layout)
    if 2 * count <= len(successes):
        odd = next(outcome for outcome in successes if outcome.layout != layout)
        raise ProBotError(
            f"The simulator's outputs differ from call to call. {contrast(odd, usual)} Return the same ones "
            "every time, or NaN for a failure."
        )
    return usual


def contrast(odd: Outcome, usual: Outcome) -> str:
    if odd.values.shape[1] != usual.values.shape[1]:
        return f"One call gave {odd.values.shape[1]} outputs a row, and another {usual.values.shape[1]}."
    return f"Only some calls name an output {min(set(odd.names) ^ set(usual.names))!r}."


def explain(outcome: Outcome) -> str:
    """Say how a call failed, as the rest of a sentence about it."""
    values = ", ".join(f"{value:.6g}" for value in outcome.theta[0, :8])
    more = ", …" if outcome.theta.shape[1] > 8 else ""
    given = f"theta = [{values}{more}]" if outcome.call.rows == 1 else f"theta of shape {outcome.theta.shape}"
    return f"{outcome.failure}, given {given}:\n{outcome.detail}"


def _remedy(outcome: Outcome) -> str:
    if outcome.failure == Failure.TIMED_OUT:
        return "Raise timeout under [simulator], or give_up_after if most of the prior is meant to fail."
    if outcome.call.rows > 1 and outcome.failure != Failure.NOT_FINITE:
        return (
            f"Each call gets {outcome.call.rows} rows and fails as a whole. Set vectorized = false for "
            "one row a call, or return NaN in the rows that fail."
        )
    return "If most of the prior is meant to fail, raise give_up_after under [simulator]."
