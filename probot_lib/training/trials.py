"""Choosing between plans by short trials on the validation rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from probot_lib.training.plan import Plan
from probot_lib.training.session import Trained

_TRIAL_STEPS = 500


@dataclass
class Trials:
    """`losses` holds each plan's validation loss by its label, so that none is tried twice."""

    run: Callable[[Plan], Trained]
    log_jacobian: float
    losses: dict[str, float] = field(default_factory=dict)

    def best(self, plans: Sequence[Plan]) -> Plan:
        """A lone plan needs no trial."""
        return min(plans, key=lambda plan: self._loss(plan) + plan.handicap) if len(plans) > 1 else plans[0]

    def _loss(self, plan: Plan) -> float:
        if plan.label not in self.losses:
            trial = self.run(plan.shortened(plan.label, _TRIAL_STEPS))
            self.losses[plan.label] = trial.best_loss + self.log_jacobian * plan.is_likelihood
        return self.losses[plan.label]
