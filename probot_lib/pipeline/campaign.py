"""Make a list of calls, saving what finishes as it goes."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path

import numpy as np

from probot_lib.errors import ProBotError
from probot_lib.limits import MAX_INPUTS, check_limit, check_memory
from probot_lib.pipeline.simulation import Simulation
from probot_lib.simulators.calls import STREAMS, Call, Failure, Outcome, parameter_seed, plan_calls
from probot_lib.simulators.patience import Patience
from probot_lib.simulators.pool import Order, WorkerSettings, run_orders
from probot_lib.simulators.shards import write_shard
from probot_lib.simulators.tables import output_names

SAVE_EVERY = 0.5  # seconds: the most finished work that kill -9 can lose
_BYTES_PER_CALL = 1500
_BYTES_PER_VALUE = 32  # four copies in float64, on the way from the calls to one table


def planned_calls(simulation: Simulation) -> list[Call]:
    _check_memory(simulation, outputs=1)
    settings = simulation.settings
    sizes = zip(STREAMS, (settings.n_train, settings.n_test), strict=True)
    return [call for stream, rows in sizes for call in plan_calls(stream, rows, settings.rows_per_call)]


def missing_calls(simulation: Simulation, calls: Iterable[Call], done: Mapping[Call, Outcome]) -> list[Call]:
    """Return the calls that were never made, or that timed out sooner than they now would."""
    timeout = simulation.settings.timeout or np.inf
    return [
        call
        for call in calls
        if call not in done or (done[call].failure == Failure.TIMED_OUT and done[call].waited < timeout)
    ]


def make_calls(
    simulation: Simulation,
    calls: Sequence[Call],
    done: Mapping[Call, Outcome],
    folder: Path,
    workers: int,
    tick: Callable[[int], None],
) -> dict[Call, Outcome]:
    """Make the calls, and save them as shards in `folder` while they finish.

    Failures are saved only once a success follows them, so those of a broken set-up are not held against
    it after it is mended.

    Args:
        done: Earlier outcomes, which tell how often this simulator usually fails.
        tick: Is told, twice a second, how many more rows are done. It may raise to stop the run.
    """
    patience = Patience(calls, simulation.settings.give_up_after, done.values())
    answers = run_orders(_orders(simulation, calls), _worker_settings(simulation), min(workers, len(calls)))
    with closing(_Journal(folder, tick)) as journal, closing(answers):
        for outcome in answers:
            if outcome:
                if not (outcome.failure or patience.has_seen_success):
                    _check_outputs(simulation, outcome)
                patience.watch(outcome)
                journal.add(outcome)
            journal.save_if_due()
        if patience.has_seen_success:
            journal.confirmed = len(journal.outcomes)
    return {outcome.call: outcome for outcome in journal.outcomes}


def _orders(simulation: Simulation, calls: Sequence[Call]) -> Iterator[Order]:
    for stream, group in groupby(calls, lambda call: call.stream):
        wanted = list(group)
        columns = [
            entry.draw(
                wanted[-1].stop, np.random.default_rng(parameter_seed(simulation.seed, stream, column))
            )
            for column, entry in enumerate(simulation.prior.values())
        ]
        theta = np.column_stack(columns).astype(float)
        yield from ((call, theta[call.start : call.stop]) for call in wanted)


def _worker_settings(simulation: Simulation) -> WorkerSettings:
    def check_imported(digests: Mapping[str, str]) -> None:
        for name, digest in digests.items():
            if digest != (simulation.expected.get(name) or simulation.import_log.add(name, digest)):
                raise ProBotError(
                    f"{name} changed while the simulator was running. Run again to start over with the new "
                    "code, or undo the change and run again to go on."
                )

    settings = simulation.settings
    return WorkerSettings(
        simulation.code, settings.vectorized, simulation.seed, settings.timeout, check_imported
    )


def _check_outputs(simulation: Simulation, first: Outcome) -> None:
    """Refuse now what would otherwise be refused after the last call."""
    check_limit(first.values.shape[1], MAX_INPUTS, "outputs of the simulator")
    _check_memory(simulation, first.values.shape[1])
    output_names(first, list(simulation.prior), simulation.settings.outputs)


def _check_memory(simulation: Simulation, outputs: int) -> None:
    settings = simulation.settings
    rows = settings.n_train + settings.n_test
    per_row = _BYTES_PER_VALUE * (len(simulation.prior) + outputs) + _BYTES_PER_CALL / settings.rows_per_call
    check_memory(rows * per_row, f"{rows:,} simulations", "Lower n_train or n_test.")


class _Journal:
    """Outcomes in order of arrival. The first `confirmed` of them may be saved."""

    def __init__(self, folder: Path, tick: Callable[[int], None]) -> None:
        self.outcomes: list[Outcome] = []
        self.confirmed = self._saved = self._told = 0
        self._folder, self._tick, self._due = folder, tick, time.monotonic() + SAVE_EVERY

    def add(self, outcome: Outcome) -> None:
        self.outcomes.append(outcome)
        if not outcome.failure:
            self.confirmed = len(self.outcomes)

    def save_if_due(self) -> None:
        if time.monotonic() > self._due:
            self.close()
            self._due = time.monotonic() + SAVE_EVERY

    def close(self) -> None:
        if self.confirmed > self._saved:
            write_shard(self._folder, self.outcomes[self._saved : self.confirmed])
            self._saved = self.confirmed
        news, self._told = self.outcomes[self._told :], len(self.outcomes)
        self._tick(sum(outcome.call.rows for outcome in news))
