from dataclasses import dataclass
from datetime import datetime

from django.db.models import Exists, OuterRef, QuerySet

from accounts.actors import Actor, Power
from activity.sentences import budget_name
from billing.models import within_reach
from budgets import rules
from budgets.models import Budget, Dismissal
from budgets.windows import Window
from core.lookups import one


@dataclass(frozen=True, slots=True)
class BudgetView:
    """A budget in one window. The optional figures are None for whoever may not see them."""

    id: str
    scope: str
    target: str | None
    target_name: str | None
    period: str
    timezone: str
    action: str
    notify_at: list[int]
    notified: list[int] | None
    state: str
    # It has refused work in this window, and hasn't been raised since.
    refusing: bool
    limit_nanos: int | None
    extra_nanos: int | None
    spent_nanos: int | None
    held_nanos: int | None
    remaining_nanos: int | None
    percent: float | None
    window_start: datetime
    window_end: datetime

    @property
    def name(self) -> str:
        return budget_name(self.scope, self.target_name or "", self.period)


@dataclass(frozen=True, slots=True)
class Banner:
    alert_id: str
    blocked: bool
    percent: int | None
    raised_at: datetime | None
    budget: BudgetView


def budgets(actor: Actor) -> QuerySet[Budget]:
    return Budget.of(actor.org_id).filter(within_reach(actor))


def budget(actor: Actor, budget_id: str) -> Budget:
    return one(budgets(actor), budget_id, "budget")


def view(budget: Budget, actor: Actor, now: datetime, window: Window | None = None) -> BudgetView:
    window = window or rules.current_window(budget, now)
    counter = rules.counter_in(budget, window)
    ceiling = budget.limit_nanos + counter["extra"]
    used = counter["spent"] + counter["held"]
    whole = BudgetView(
        id=budget.id,
        scope=budget.scope,
        target=budget.target or None,
        target_name=budget.target_name or None,
        period=budget.period,
        timezone=budget.timezone,
        action=budget.action,
        notify_at=list(budget.notify_at),
        notified=sorted(counter["notified"]),
        state=rules.state(budget, counter),
        refusing=counter["refusing"],
        limit_nanos=budget.limit_nanos,
        extra_nanos=counter["extra"],
        spent_nanos=counter["spent"],
        held_nanos=counter["held"],
        remaining_nanos=max(0, ceiling - used),
        # Rounded down, so that it never reads 100 early.
        percent=max(0, used) * 1000 // ceiling / 10 if ceiling else 100.0,
        window_start=window.start,
        window_end=window.end,
    )
    return actor.shown(whole, key_id=budget.target if budget.scope == "key" else "")


def banners(actor: Actor, now: datetime) -> list[Banner]:
    """This person's, one per budget: blocks first, then the newest."""
    actor.require(Power.TAKE_PART)
    dismissed = Dismissal.of(actor.org_id).filter(
        membership_id=actor.id, budget=OuterRef("pk"), alert_id=OuterRef("alert_id")
    )
    rows = budgets(actor).filter(~Exists(dismissed), alert_until__gt=now).order_by("-alert_id")
    found = [
        Banner(
            row.alert_id, row.alert_percent is None, row.alert_percent, row.alert_at, view(row, actor, now)
        )
        for row in rows
    ]
    return actor.shown(sorted(found, key=lambda banner: not banner.blocked))
