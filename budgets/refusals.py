from datetime import datetime

from accounts.actors import Actor
from activity.sentences import capitalised
from budgets import queries
from budgets.rules import Shortfall
from core.clock import in_words
from core.money import display
from core.refusals import Refusal


class BudgetExceeded(Refusal):
    status, code, title = 402, "budget_exceeded", "Budget exceeded"

    def __init__(self, shortfall: Shortfall, actor: Actor, what: str, now: datetime) -> None:
        """`what` names the work that was refused, as in `this session`."""
        self.budget = queries.view(shortfall.budget, actor, now, shortfall.window)
        self.required_nanos = shortfall.required_nanos if actor.sees_amounts(actor.id) else None
        self.resets_at = shortfall.window.end
        self.reason = shortfall.reason
        super().__init__(f"{self._cause(what, now)} {self._way_out(actor)}")

    def _cause(self, what: str, now: datetime) -> str:
        left = self.budget.remaining_nanos
        cause = capitalised(self.budget.name)
        cause += " has too little left" if left is None else f" has {display(left, exact=True)} left"
        if self.budget.window_start > now:
            cause += f" from {in_words(self.budget.window_start)}"
        if self.required_nanos is None:
            return f"{cause} for {what}."
        return f"{cause} and {what} needs {display(self.required_nanos, exact=True)}."

    def _way_out(self, actor: Actor) -> str:
        raise_it = "Raise the budget" if actor.manages else "Ask an owner or admin to raise the budget"
        if self.reason == "too_large":
            return f"That is more than its whole limit. {raise_it}, or ask for less."
        if self.reason == "held":
            return f"{raise_it}, or free some of what is held: release a session or close a hold."
        return f"{raise_it}, or wait until {in_words(self.resets_at)}."


class LeaseUnavailable(Refusal):
    status, code, title = 409, "lease_unavailable", "Lease unavailable"
