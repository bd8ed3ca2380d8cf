"""When each budget is expected to run out."""

from datetime import datetime

from accounts.actors import Actor
from budgets.queries import BudgetView
from dashboard.usage.pace import Pace, paces

# Longer than a day, so that daily totals can give their pace.
LONG_PERIODS = ("weekly", "monthly")


def run_outs(actor: Actor, budgets: list[BudgetView], now: datetime) -> dict[str, datetime]:
    """By id, for those that won't last until they reset. A date would tell a member what amounts don't."""
    if not actor.sees_amounts():
        return {}
    targets = {(budget.scope, budget.target or "") for budget in budgets if budget.period in LONG_PERIODS}
    recent = paces(actor.org_id, now, targets)
    found = {}
    for budget in budgets:
        long = budget.period in LONG_PERIODS
        pace = recent[budget.scope, budget.target or ""] if long else _pace_in_window(budget, now)
        left = budget.remaining_nanos
        if pace and left and (instant := pace.uses_up(left, now, budget.window_end)):
            found[budget.id] = instant
    return found


def _pace_in_window(budget: BudgetView, now: datetime) -> Pace:
    # Over at least a tenth of it, or its first call would seem a flood.
    elapsed = max(now - budget.window_start, (budget.window_end - budget.window_start) / 10)
    return Pace(budget.spent_nanos or 0, elapsed)
